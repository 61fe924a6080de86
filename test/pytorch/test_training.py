import copy
from functools import partial

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from networks import Decoder, assert_same, assert_trains_alike, compiled, convolutional, encoder

CASES = {
    "convolutional": (convolutional, lambda n: torch.randn(n, 3, 17 + n, 20)),
    "decoder": (Decoder, lambda n: torch.randint(50, (n, 7 + 2 * n))),
    "encoder": (lambda: encoder(dropout=0), lambda n: torch.randn(n, 4 + n, 32)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_step_is_two_kernels(case, compiles, capsys):
    make, make_batch = CASES[case]
    assert_trains_alike(make(), [make_batch(3) for _ in range(3)], options={"list_fallbacks": True})
    summary = "graph: 1 kernel(s); 0 operation(s) stay in PyTorch"
    assert capsys.readouterr().err == f"kirsch: forward {summary}\nkirsch: backward {summary}\n"
    assert [kernel.compile_count for _, kernel in compiles] == [1, 1]


@pytest.mark.parametrize("case", CASES)
def test_sizes_that_change(case):
    make, make_batch = CASES[case]
    assert_trains_alike(make(), list(map(make_batch, (3, 5, 6, 2))), dynamic=True)


def test_dropout_draws_eagers_masks_and_cuts_nothing(compiles):
    assert_trains_alike(encoder(dropout=0.3), torch.randn(2, 3, 6, 32))
    assert len(compiles) == 2


def test_frozen_norms_and_layers():
    model = convolutional().eval()
    model[0].requires_grad_(False)
    assert_trains_alike(model, torch.randn(2, 2, 3, 16, 16))


def test_checkpoints_and_operations_that_stay_in_pytorch():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv2d(3, 16, 3), nn.Conv2d(16, 16, 3)

        def forward(self, x):
            x = checkpoint(lambda a: self.first(a).tanh(), x, use_reentrant=False)
            return self.second(torch.erfinv(x / 2)).flatten(1).topk(5).values

    assert_trains_alike(Model(), torch.randn(2, 2, 3, 9, 9))


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpointed_batch_norm(is_reentrant):
    class Model(nn.Sequential):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=is_reentrant)

    model = Model(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU())
    plain, x = copy.deepcopy(nn.Sequential(*model)), torch.randn(2, 3, 8, 8, requires_grad=True)
    # Eager mode would update the statistics again as it recomputes, so the oracle has no checkpoint.
    ours, theirs = compiled(model)(x), plain(x)
    assert_same(*(torch.autograd.grad(y.sin().sum(), x) for y in (ours, theirs)))
    assert_same([*model.buffers()], [*plain.buffers()])


def test_hooks_on_saved_tensors_that_are_traced():
    hooks = [torch.fx.symbolic_trace(lambda x: x.flip(-1)) for _ in ("pack", "unpack")]
    with torch.autograd.graph.saved_tensors_hooks(*hooks):
        assert_trains_alike(convolutional(), torch.randn(1, 2, 3, 16, 16))


def test_a_compiled_optimizer():
    models = [nn.Linear(6, 8)]
    models.append(copy.deepcopy(models[0]))
    x = torch.randn(5, 6)
    for model, wrap in zip(
        models, (partial(torch.compile, backend="kirsch"), lambda step: step), strict=True
    ):
        step = wrap(torch.optim.AdamW(model.parameters(), lr=0.1).step)
        for _ in range(3):
            model(x).square().sum().backward()
            step()
    assert_same(*(model.state_dict() for model in models))


def test_a_second_backward_pass_and_a_gradient_with_other_strides():
    model, x = nn.Sequential(nn.Linear(6, 8), nn.Tanh()), torch.randn(5, 6, requires_grad=True)
    results = compiled(model)(x), model(x)
    for gradient in (torch.randn(8, 5).t(), torch.ones(()).expand(5, 8)):
        assert_same(*(torch.autograd.grad(result, x, gradient, retain_graph=True) for result in results))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layer", [nn.Conv1d, nn.Conv2d, nn.Conv3d])
def test_features_are_saved_with_their_channels_last(layer, dynamic):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = layer(3, 16, 2), layer(16, 12, 2)

        def forward(self, x):
            # The gradient of lgamma stays in PyTorch, and reads what was saved.
            return self.second(self.first(x).tanh()).exp().lgamma().flatten(1).sum(1)

    model, shapes = Model(), []
    batches = [torch.randn(n, 3, *[n + 3] * len(model.first.stride)) for n in (2, 4)]
    assert_trains_alike(model, batches, dynamic=dynamic)
    fast = compiled(model, dynamic=dynamic)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: shapes.append(t.shape) or t, lambda t: t):
        fast(batches[0].double())
    assert (2, *[4] * len(model.first.stride), 16) in shapes
