"""`crosshead --version`: what is installed, and which kernels it runs here."""

from typing import Annotated

from typer import Exit, Option

import crosshead


def print_version(asked: bool) -> None:
    if not asked:
        return
    import torch

    from ..runtime import kernels

    chosen = kernels.instruction_set() or f"none ({kernels.why_missing()})"
    print(f"crosshead {crosshead.__version__}\nPyTorch {torch.__version__}\nkernels {chosen}")
    raise Exit


HELP = "Show the versions, and the kernels that run here."
Version = Annotated[bool, Option("--version", help=HELP, callback=print_version, is_eager=True)]


def before_any_command(version: Version = False) -> None:
    pass
