"""Programs written against each release. They are frozen: every later release must pass them."""
