"""PyTorch's tensors, whose sign and gradient DLPack does not show."""

import pytest
import torch

import kirsch


def double(x, out=None):
    return kirsch.evaluate("2 * x", {"x": x}, out=out)


def test_a_negated_view():
    x = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert x.is_neg()
    assert double(x).tolist() == [-4, -8]
    with pytest.raises(kirsch.Error, match="negated view"):
        double(torch.ones(2), x)


def test_a_conjugated_view():
    x = torch.tensor([1 + 2j, 3 + 4j]).conj()
    assert double(x).tolist() == [2 - 4j, 6 - 8j]
    with pytest.raises(kirsch.Error, match="conjugated view"):
        double(torch.ones(2, dtype=torch.complex64), x)


def test_gradients_are_never_silently_wrong():
    weight = torch.ones(2, requires_grad=True)
    assert double(weight).tolist() == [2, 2]
    with pytest.raises(kirsch.Error, match="requires grad"):
        double(torch.ones(2), weight * 1)
    saved = torch.ones(2)
    loss = (weight * saved).sum()
    assert double(torch.ones(2), saved).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode_and_bf16():
    with torch.inference_mode():
        x = torch.ones(2, dtype=torch.bfloat16)
        assert double(x, torch.empty_like(x)).tolist() == [2, 2]
        with pytest.raises(TypeError, match="casting"):
            kirsch.einsum("i,i", x, x, dtype="int32")
