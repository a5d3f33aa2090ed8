"""Where and how precisely a model runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch import nn

from ..checkpoints.filling import Convert
from ..declarations.shared import RuntimeOptions
from ..decoding import Ranker
from ..errors import CrossheadError, Message, OptionError, logger
from ..nn import Config
from ..nn.primitives import Projection
from ..options import take_options
from . import kernels
from .bfloat16 import Float32Projection
from .cudnn import without_cudnn_attention
from .forking import in_each_child
from .pacing import Pacer, read_system
from .quantise import Quantiser
from .ranking import KernelRanker
from .threads import default_threads
from .weight_cache import WeightCache

AUTO = (None, "auto")
BITS = {"int8": 8, "int4": 4}  # of a weight, in the precisions that the kernels run


class Runtime:
    """The device, threads and precision of a model, and the kernels that go with them."""

    def __init__(
        self,
        precision: str | None = "auto",
        device: str | torch.device | None = None,
        threads: int | None = None,
    ) -> None:
        given = {"precision": precision, "threads": threads}
        precision = take_options(RuntimeOptions, given)["precision"]
        self.threads = threads or default_threads()
        self.device = usable_device("cpu" if precision in BITS and device in AUTO else device)
        if self.device.type == "mps":
            logger.warning(Message("Apple's GPU is untested. If it fails, use {device:'cpu'}."))
        self.engine = None
        self._lock = threading.RLock()

        if self.device.type == "cpu" and (name := kernels.instruction_set()):
            self.engine = kernels.engine(name, self.threads)
        if self.device.type == "cpu" and precision in ("auto", *BITS):
            if not self.engine:
                logger.warning(
                    "No %s kernels (%s); using plain PyTorch in float32.",
                    *(precision.replace("auto", "int8"), kernels.why_missing()),
                )
            precision = precision.replace("auto", "int8") if self.engine else "float32"
        elif precision in BITS:
            raise CrossheadError(
                f"{precision} runs on a CPU only. On {self.device}, use bfloat16 or float32."
            )
        elif precision == "auto":
            precision = "bfloat16" if self.device.type == "cuda" else "float32"
        self.precision = precision
        self.quantised = precision in BITS
        # Only the kernels' results are the same on any number of threads.
        adapts = self.quantised and not threads and self.threads > 1
        self._pacer = Pacer(self.threads) if adapts else None
        self.ranker = KernelRanker(self.engine) if self.engine else Ranker()
        self.arguments = {"precision": precision, "device": str(self.device), "threads": threads}
        if not threads:
            in_each_child(self._take_one_thread)

    def _take_one_thread(self) -> None:
        """A forked worker has siblings, which need the other cores."""
        self.threads, self._pacer = 1, None
        if self.engine:
            self.engine.threads = 1

    @property
    def convert(self) -> Convert:
        """What makes each freshly loaded module ready to run here."""
        cache = None
        if self.engine and self.quantised:
            cache = partial(WeightCache, self.engine, BITS[self.precision])
        return Convert(self._converter, self.precision, self.device, cache)

    def _converter(self, config: Config) -> Callable[[nn.Module, str], nn.Module]:
        if not self.engine or self.precision == "bfloat16":
            return self._move
        bits = BITS.get(self.precision, 8)
        quantiser = Quantiser(self.engine, config.positions == "rotary", bits)
        return quantiser.int8 if self.quantised else quantiser.float32

    def _move(self, module: nn.Module, path: str) -> nn.Module:
        if type(module) is Projection and self.precision == "bfloat16":
            module.__class__ = Float32Projection
        return module.to(self.device, getattr(torch, self.precision))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Let one caller in at a time, with our number of threads. Restores PyTorch's after."""
        with self._lock, without_cudnn_attention() if self.device.type == "cuda" else nullcontext():
            before = torch.get_num_threads()
            use_threads(self._pacer.threads if self._pacer else self.threads)
            try:
                yield
            finally:
                use_threads(before)

    def hold_threads(self) -> None:
        """Keep all the threads, however busy the machine is."""
        self._pacer = None

    def pace(self) -> None:
        """Between batches or steps, within `lock`: use no more threads than have a core free."""
        if self._pacer and self.engine and self._pacer.is_due():
            self.engine.threads = self._pacer.update(read_system())
            use_threads(self.engine.threads)


def use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Someone may be fine-tuning the model, or a part of it, between predictions."""
    training = [module for module in model.modules() if module.training]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


def usable_device(name: str | torch.device | None) -> torch.device:
    if name in AUTO:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name or "")
        torch.ones(1, device=device).item()
    except Exception as error:  # each backend has its own way to say that it is absent
        if str(name).partition(":")[0] == "mps":
            raise OptionError(
                "The device mps, Apple's GPU, cannot be used here. Use {device:'cpu'}."
            ) from error
        reason = str(error).partition("\n")[0][:100]
        raise CrossheadError(
            f"The device {name!r} cannot be used ({reason}). Choose one that is here, such as cpu."
        ) from error
    return device
