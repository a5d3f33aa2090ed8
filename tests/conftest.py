import os

import pytest
import torch
from hypothesis import HealthCheck, settings

os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["TRANSFORMERS_VERBOSITY"] = "error"

import crosshead
from crosshead.runtime import kernels

from . import published

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=kernels.available() or [])
def instruction_set(request, monkeypatch):
    """Each instruction set that this processor has, in turn."""
    monkeypatch.setenv(kernels.SETTING, request.param)
    return request.param


@pytest.fixture(scope="session")
def classify():
    return crosshead.load(published.SENTIMENT)


@pytest.fixture(scope="session")
def translate():
    return crosshead.load(published.T5, task="translate")
