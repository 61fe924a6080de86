import os
import warnings

import pytest
import torch

# The tests neither read nor write the user's schedule database.
os.environ["KIRSCH_CACHE"] = "off"


@pytest.fixture(autouse=True)
def fresh_start():
    """A piece that is left to PyTorch fails the test."""
    torch._dynamo.reset()
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Kirsch")
        yield


@pytest.fixture
def compiles(monkeypatch):
    """Each kernel that the back end compiles during the test, with its source."""
    from kirsch._torch import kernels

    made, compile_taking = [], kernels.compile_taking

    def spy(source, *rest):
        made.append((source, compile_taking(source, *rest)))
        return made[-1][1]

    monkeypatch.setattr(kernels, "compile_taking", spy)
    return made
