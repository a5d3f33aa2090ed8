"""A device whose tensors lie in the CPU's memory, and which refuses what Apple's GPU refuses.

It cannot be unregistered, and PyTorch takes it for the accelerator, so it needs its own process.
"""

from functools import partial

import torch
from torch.nn import functional
from torch.utils import backend_registration

NAME = "pretend"
aten = torch.ops.aten
CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
# These never touch the numbers, so the CPU's kernels suit any device.
VIEWS = {aten.as_strided, aten.view, aten._reshape_alias, aten.unfold, aten.set_}
VIEWS |= {aten.view_as_real, aten.view_as_complex}
INDEXING = {aten.index, aten.index_put_, aten._index_put_impl_}

reached = set()  # the operations that needed a kernel
libraries = []  # a registration lasts as long as its library


class Backend(backend_registration._DummyBackendModule):
    """It draws from the CPU's random numbers, so that dropout is the same on both."""

    seed = 0

    def manual_seed_all(self, seed):
        self.seed = seed

    def get_rng_state(self, device=None):
        return self.seed

    def set_rng_state(self, state, device=None):
        self.seed = state

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


def register():
    backend_registration._setup_privateuseone_for_python_backend(NAME, Backend())
    libraries.extend(torch.library.Library(name, "IMPL") for name in ("_", "aten"))
    libraries[0].fallback(run, "PrivateUse1")
    # PyTorch lets `weight.data = ...` cross devices for those that it knows, as Apple's GPU.
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        libraries[1].impl("_has_compatible_shallow_copy_type", lambda *tensors: True, key)
    torch.autograd.set_multithreading_enabled(False)
    functional.scaled_dot_product_attention = attend


def attend(query, key, value, attn_mask=None, dropout_p=0.0, **options):
    """Where no gradient is wanted, Apple's GPU takes a fused kernel that has no dropout."""
    learns = torch.is_grad_enabled() and any(x.requires_grad for x in (query, key, value))
    if is_here(query) and dropout_p and not learns:
        raise NotImplementedError("The device's attention does not support dropout.")
    return torch._C._nn.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, **options
    )


def is_here(value):
    return isinstance(value, torch.Tensor) and not value.is_cpu


def point(tensor, storage, like):
    place = like.storage_offset(), like.shape, like.stride()
    aten.set_.source_Storage_storage_offset.redispatch(CPU_KERNEL, tensor, storage, *place)
    return tensor


def to_host(value):
    """The same memory, as a tensor of the CPU."""
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not is_here(value):
        return value
    return point(torch.empty(0, dtype=value.dtype), value.untyped_storage().host, value)


def to_device(host, into=None):
    if host.dtype in (torch.float64, torch.complex128):
        raise TypeError("The device does not support float64.")
    memory = host.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(
        memory.data_ptr(), torch.device(NAME, 0), memory.nbytes()
    )
    storage.host = memory
    into = torch._C._acc.create_empty_tensor((0,), host.dtype) if into is None else into
    return point(into, storage, host)


def each(change, value):
    if isinstance(value, dict):
        return {name: each(change, part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return tuple(each(change, part) for part in value)
    return change(value)


def check(operation, value):
    if isinstance(value, torch.Generator):
        raise RuntimeError(f"{operation} was given a generator of the CPU.")
    if isinstance(value, torch.Tensor) and value.is_cpu and value.dim():
        raise RuntimeError(f"{operation} was given tensors on two devices.")


def run(operation, *arguments, **options):
    if operation.overloadpacket in VIEWS:
        return operation.redispatch(CPU_KERNEL, *arguments, **options)
    if operation is aten._copy_from.default:
        source, target = arguments[:2]
        if target.dtype == torch.float64:
            raise TypeError("The device does not support float64.")
        to_host(target).copy_(to_host(source))
        return target
    reached.add(operation.name().removeprefix("aten::"))
    indexes = operation.overloadpacket in INDEXING  # whose indices may be on the CPU
    checked = (arguments[0], *arguments[2:]) if indexes else arguments
    each(partial(check, operation), (checked, options))
    given = {}

    def lend(value):
        host = to_host(value)
        if is_here(value):
            given[id(host)] = value, host
        return host

    def take_back(host):
        if not isinstance(host, torch.Tensor):
            return host
        if id(host) not in given:
            return to_device(host)
        own = given[id(host)][0]
        return own if own.shape == host.shape else to_device(host, into=own)  # it was resized

    return each(take_back, operation(*each(lend, arguments), **each(lend, options)))
