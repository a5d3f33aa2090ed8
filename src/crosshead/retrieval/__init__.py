"""Finds the passages of a user's files that answer a query."""
