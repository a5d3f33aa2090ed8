"""How like a class's nearest rows a text is, in meaning and in wording."""

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from ..few_examples.texts import Texts
from ..linear_probe.known_texts import in_turns

WORDING_SHARE = 0.3  # shared words catch what the vectors blur, and so err on other rows
BUCKETS = 2048  # that tokens are hashed into
NEIGHBOURS = 3
BLOCK = 1024


class Likeness:
    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        ids = (numpy.concatenate([one.ids for one in own]) for own in texts.windows)
        self._tokens = [torch.from_numpy(numpy.unique(one)).long() for one in ids]
        counts = torch.cat(self._tokens).bincount()
        self._rarity = ((len(self._tokens) + 1) / (counts + 1)).log()

    def to_classes(self, asked: Tensor, taught: Tensor, classes: int) -> Tensor:
        """For each row asked and each class, the mean cosine with its nearest taught rows."""
        targets = self.texts.targets
        taught = taught[torch.randperm(len(taught))]
        taught = taught[in_turns(targets[taught].tolist())]
        taught = taught[targets[taught].argsort(stable=True)]
        known, sizes = self._vectors(taught), targets[taught].bincount(minlength=classes).tolist()

        def nearest(own: Tensor) -> Tensor:
            return own.topk(min(NEIGHBOURS, len(own)), dim=0).values.mean(dim=0)

        blocks = (known @ self._vectors(block).T for block in asked.split(BLOCK))
        found = (torch.stack(list(map(nearest, block.split(sizes))), dim=1) for block in blocks)
        return torch.cat(list(found)).nan_to_num()  # of a class with no row

    def _vectors(self, rows: Tensor) -> Tensor:
        """The body's vector beside the tokens' inverse document frequencies, at length 1."""
        each = [self._tokens[row] for row in rows.tolist()]
        tokens, owners = (
            torch.cat(each),
            torch.repeat_interleave(torch.tensor(list(map(len, each)))),
        )
        wording = torch.zeros(len(rows), BUCKETS)
        wording.index_put_((owners, tokens % BUCKETS), self._rarity[tokens], accumulate=True)
        meaning = functional.normalize(self.texts.features[rows]) * (1 - WORDING_SHARE) ** 0.5
        return torch.cat([meaning, functional.normalize(wording) * WORDING_SHARE**0.5], dim=1)
