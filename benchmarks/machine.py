"""Facts about the machine and the running process, as Linux reports them."""

from importlib import metadata
from pathlib import Path

LIBRARIES = ("crosshead", "torch", "transformers", "tokenizers", "ctranslate2", "onnxruntime")
LIBRARIES += ("openvino", "nncf", "llama-cpp-python")
FLAGS = {
    "avx512_vnni": "avx512_vnni",
    "avx512": "avx512bw",
    "avx_vnni": "avx_vnni",
    "avx2": "avx2",
    "neon_i8mm": "i8mm",
    "neon_dotprod": "asimddp",
}


def processor_name() -> str:
    return _field("/proc/cpuinfo", "model name") or "Unknown processor"


def instruction_sets() -> list[str]:
    """Return the processor's instruction sets for integer matrix products, best first."""
    flags = (_field("/proc/cpuinfo", "flags") or _field("/proc/cpuinfo", "Features")).split()
    return [name for name, flag in FLAGS.items() if flag in flags]


def instruction_set() -> str | None:
    return next(iter(instruction_sets()), None)


def has_vnni() -> bool:
    return "vnni" in (instruction_set() or "")


def library_versions() -> dict[str, str]:
    """Return the version of each library that is installed, without importing any."""
    return {
        name: distribution.version
        for name in LIBRARIES
        if (distribution := next(iter(metadata.distributions(name=name)), None))
    }


def peak_memory() -> int:
    """Return the most bytes that this process has had resident."""
    # getrusage's ru_maxrss survives fork and exec, so it can be the parent's peak.
    return int(_field("/proc/self/status", "VmHWM").removesuffix("kB")) * 1024


def resident_memory(process: int) -> int:
    return int(_field(f"/proc/{process}/status", "VmRSS").removesuffix("kB")) * 1024


def _field(path: str, name: str) -> str:
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""
