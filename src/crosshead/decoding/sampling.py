"""Draws the next token at random, from a random state that belongs to one request."""

import math
import random

import numpy
from torch import Tensor

from .options import Request
from .strategies import Greedy


class Sampler(Greedy):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.random = random.Random(request.options.seed)

    def draw(self, logits: Tensor) -> tuple[list[float], list[int]]:
        """One token and its logit. NumPy's arithmetic on one row depends on nothing else."""
        options, row = self.options, logits.cpu().numpy()
        count = min(options.top_k, len(row))
        floor = numpy.partition(row, -count)[-count] if count else -math.inf
        tokens = numpy.flatnonzero((row >= floor) & (row > -math.inf))
        if not len(tokens):
            return [], []
        if options.top_p < 1:
            tokens = tokens[numpy.argsort(-row[tokens], kind="stable")]
        kept = row[tokens].astype(numpy.float64)
        totals = numpy.exp((kept - kept.max()) / options.temperature).cumsum()
        # The fewest tokens that together have top_p of the probability.
        totals = totals[: numpy.searchsorted(totals, options.top_p * totals[-1]) + 1]
        token = int(tokens[numpy.searchsorted(totals, self.random.random() * totals[-1], "right")])
        return [float(row[token])], [token]
