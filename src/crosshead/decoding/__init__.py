"""Greedy search, beam search and sampling over a step function. Nothing here knows of a model."""

from .loop import Search, Step
from .options import Options, Output, Request
from .ranking import Ranker

__all__ = ["Options", "Output", "Ranker", "Request", "Search", "Step"]
