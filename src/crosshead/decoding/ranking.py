"""The only two things that search computes over the whole vocabulary."""

from torch import Tensor


class Ranker:
    """Ranks tokens in plain PyTorch. The kernels' version keeps its rows independent."""

    def normalisers(self, logits: Tensor) -> list[float]:
        """For each row, what to subtract from a logit to get a log-probability."""
        return logits.logsumexp(dim=-1).tolist()

    def best(self, logits: Tensor, count: int) -> tuple[list[list[float]], list[list[int]]]:
        """Each row's highest logits and their tokens, highest first."""
        values, tokens = logits.topk(count)
        return values.tolist(), tokens.tolist()
