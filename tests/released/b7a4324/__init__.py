"""A program written against b7a4324. Do not edit it: a failure here is a broken promise.

It uses only `crosshead`, `crosshead.nn`, the command and HTTP, and nothing from the other tests.
It leaves room for more fields, options, routes and tasks, for other wording, and for better
default models and training defaults.
"""
