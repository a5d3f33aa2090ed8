"""What a model in bfloat16 must still do in float32."""

import torch
from torch import Tensor
from torch.nn import functional

from ..nn.primitives import Projection

CHUNK_ROWS = 1024  # of weights that are widened at a time, so that they stay in the cache


class Float32Projection(Projection):
    """bfloat16 has three digits, so logits near 100 would often tie for the top."""

    stands_for = Projection  # so that the model can still be saved

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        widens = x.is_cuda and torch.cuda.get_device_capability(x.device) >= (8, 0)
        if widens and x.dtype is weight.dtype is torch.bfloat16 and not torch.is_grad_enabled():
            rows = torch.mm(x.reshape(-1, x.shape[-1]), weight.T, out_dtype=torch.float32)
            logits = rows.view(*x.shape[:-1], len(weight))
        else:
            x = x.float()
            parts = [functional.linear(x, part.float()) for part in weight.split(CHUNK_ROWS)]
            logits = torch.cat(parts, dim=-1)
        return logits if self.bias is None else logits + self.bias
