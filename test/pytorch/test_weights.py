"""Weights are packed once, and again when they change."""

import copy
import gc
import weakref

import pytest
import torch
from torch import nn

from kirsch._torch import kernels
from networks import assert_same, compiled


def network():
    layers = nn.Conv2d(4, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 9, 40)
    return nn.Sequential(*layers).eval()


def agrees(ours, model):
    x = torch.randn(2, 4, 5, 5)
    with torch.no_grad():
        assert_same(ours(x), model(x))


def packs(compiles):
    return sum("const " in source for source, _ in compiles)


def step(model, **options):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1, **options)
    model(torch.randn(2, 4, 5, 5)).square().sum().backward()
    optimizer.step()


def set_one_element(model):
    with torch.no_grad():
        model[4].weight[7, 100] = 50


def set_one_element_unseen(model):
    model[4].weight.data[7, 100] = 50
    torch.autograd.graph.increment_version(model[4].weight)


def step_one_element(model):
    model[4].weight.grad = torch.zeros(40, 288)
    model[4].weight.grad[7, 100] = 500
    torch.optim.SGD(model.parameters(), lr=0.1, fused=True).step()


CHANGES = {
    "one element": set_one_element,
    "one element through data, and the version": set_one_element_unseen,
    "load_state_dict": lambda model: model.load_state_dict(network().state_dict()),
    "assigning load_state_dict": lambda model: model.load_state_dict(network().state_dict(), assign=True),
    "optimizer": step,
    "fused optimizer": lambda model: step(model, fused=True),
    "fused optimizer, one element": step_one_element,
    "write through data": lambda model: model[4].weight.data.mul_(2),
    "write through numpy": lambda model: model[0].weight.detach().numpy().fill(0.5),
    "new data": lambda model: setattr(model[4].weight, "data", torch.randn(40, 288)),
    "new parameter": lambda model: setattr(model[4], "weight", nn.Parameter(torch.randn(40, 288))),
    "running statistics": lambda model: (model.train()(torch.randn(2, 4, 5, 5) + 3), model.eval()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_weights_are_packed_again(change, compiles):
    model = network()
    ours = compiled(model)
    for expected in (1, 1):
        agrees(ours, model)
        assert packs(compiles) == expected
    CHANGES[change](model)
    for expected in (2, 2):
        agrees(ours, model)
        assert packs(compiles) == expected


def test_biases_and_tables_are_read_at_each_call(compiles):
    model, ids = nn.Sequential(nn.Embedding(500, 64), nn.Linear(64, 2000)), torch.tensor([123])
    ours = compiled(model)
    with torch.no_grad():
        ours(ids)
        model[0].weight.data[123, 40] = model[1].bias.data[1001] = 9
        assert_same(ours(ids), model(ids))
    assert len(compiles) == 1


def test_unpacked_weights_are_never_stale(compiles):
    model = network()
    ours = compiled(model, options={"pack_weights": False})
    agrees(ours, model)
    model[4].weight.data[7, 100] = 50
    agrees(ours, model)
    assert (len(compiles), packs(compiles)) == (1, 0)


def test_compiling_anew_sees_any_change():
    model = network()
    earlier = compiled(model)
    agrees(earlier, model)
    held = list(kernels._packed.values())
    model[4].weight.data[7, 100] = 50
    torch.compiler.reset()
    agrees(compiled(model), model)
    assert held


def test_weights_that_keep_changing_are_packed_only_once_they_settle(compiles):
    model = network()
    ours = compiled(model)
    for _ in range(20):
        agrees(ours, model)
        model[4].weight.data.normal_(std=0.1)
    assert (len(compiles), packs(compiles)) == (3, 2)
    for _ in range(20):
        agrees(ours, model)
    assert (len(compiles), packs(compiles)) == (4, 3)


def test_instances_that_share_a_graph_keep_their_own_weights(compiles):
    models = [network() for _ in range(3)]
    all_ours = list(map(compiled, models))
    for _ in range(3):
        for ours, model in zip(all_ours, models, strict=True):
            agrees(ours, model)
    assert len(compiles) == 3 and len({source for source, _ in compiles}) == 1


def test_graphs_for_other_sizes_share_packed_weights():
    model = nn.Linear(64, 64)
    ours, before = compiled(model), set(kernels._packed)
    with torch.no_grad():
        for rows in (3, 5, 1):
            assert_same(ours(torch.ones(rows, 64)), model(torch.ones(rows, 64)))
    assert len(set(kernels._packed) - before) == 1


def test_packed_weights_go_with_their_model():
    first, second, before = network(), network(), set(kernels._packed)
    run = compiled(lambda model, x: model(x))
    agrees(lambda x: run(first, x), first)
    own = set(kernels._packed) - before
    agrees(lambda x, model=second: run(model, x), second)
    weight = weakref.ref(second[4].weight)
    assert len(set(kernels._packed) - before) == 2 * len(own) > 0
    del second
    gc.collect()
    assert weight() is None and set(kernels._packed) - before == own


def test_weights_made_in_inference_mode(compiles):
    with torch.inference_mode():
        model = network()
        ours = compiled(model)
        agrees(ours, model)
        model.load_state_dict(network().state_dict())
        agrees(ours, model)
    assert packs(compiles) == 2


def test_a_buffer_that_the_graph_changes_is_not_packed(compiles):
    class Learner(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("memory", torch.eye(16))

        def forward(self, x):
            y = x @ self.memory
            self.memory += 0.01 * x.t() @ y
            return y

    model, x = Learner(), torch.randn(3, 16)
    ours = compiled(copy.deepcopy(model))
    for _ in range(3):
        assert_same(ours(x), model(x))
    assert (len(compiles), packs(compiles)) == (1, 0)


def test_with_inductors_freezing_left_on():
    model = network()
    with torch._inductor.config.patch(freezing=True):
        ours = compiled(model)
        agrees(ours, model)
        set_one_element(model)
        agrees(ours, model)
