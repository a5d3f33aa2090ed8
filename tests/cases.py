"""Chooses the cases that run on every change. The others are left to `make test-large`."""

import pytest


def large(*values, **settings):
    return pytest.param(*values, marks=pytest.mark.large, **settings)


def pairings(firsts, seconds):
    """Every pairing, of which all are large but the fewest that use each value."""
    firsts, seconds = list(firsts), list(seconds)
    usual = {(at % len(firsts), at % len(seconds)) for at in range(max(len(firsts), len(seconds)))}
    return [
        (pytest.param if (row, column) in usual else large)(first, second)
        for row, first in enumerate(firsts)
        for column, second in enumerate(seconds)
    ]
