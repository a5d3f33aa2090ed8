"""Tells whether anyone is watching a computation, in which case no fused kernel may replace it."""

from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks


def all_are_hooked() -> bool:
    """Whether a hook is set on every module."""
    return bool(_global_forward_hooks or _global_forward_pre_hooks)


def is_hooked(module: nn.Module) -> bool:
    """Whether calling a module does anything but run its class's `forward`."""
    own = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    return bool(own or module._backward_hooks or module._backward_pre_hooks) or all_are_hooked()


def is_differentiated(*tensors: Tensor) -> bool:
    """Whether derivatives are being taken. Fused attention has no second or forward ones."""
    return any(x.requires_grad for x in tensors) or forward_ad._current_level >= 0
