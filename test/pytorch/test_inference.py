import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

import kirsch
from kirsch._torch import kernels, partition
from networks import Decoder, assert_same, compiled, convolutional, encoder

pytestmark = pytest.mark.usefixtures("no_grad")


@pytest.fixture
def no_grad():
    with torch.no_grad():
        yield


def test_is_found_with_no_import_and_no_compiler_and_starts_no_threads():
    script = """if True:
        import glob, sys, torch
        torch.set_num_threads(2)
        model, x = torch.nn.Linear(512, 512), torch.randn(512, 512)
        assert "kirsch" not in sys.modules
        result = torch.compile(model, backend="kirsch")(x)
        result.sum().backward()
        assert torch.allclose(result, model(x), atol=1e-4) and "kirsch" in sys.modules
        assert "kirsch\\n" not in [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
    """
    variables = os.environ | {"PATH": "/nowhere", "CXX": "/nowhere/c++", "CC": "/nowhere/cc"}
    subprocess.run(
        [sys.executable, "-W", "error:Kirsch", "-c", script], env=variables, check=True, timeout=300
    )


def test_importing_kirsch_leaves_pytorch_alone():
    script = "import sys, kirsch; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_the_manuals_examples_run(capsys):
    page = (Path(__file__).parents[2] / "docs/pytorch.md").read_text(encoding="utf-8")
    variables = {"__name__": "manual"}
    with torch.enable_grad():
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), variables)
    assert "aten.sort" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("make", "make_input"),
    [
        (convolutional, lambda: torch.randn(2, 3, 19, 22)),
        (convolutional, lambda: torch.randn(2, 3, 19, 22).to(memory_format=torch.channels_last)),
        (Decoder, lambda: torch.randint(50, (3, 11))),
        (encoder, lambda: torch.randn(3, 7, 32)),
    ],
)
def test_a_network_is_one_kernel(make, make_input, compiles, capsys):
    model, x = make().eval(), make_input()
    assert_same(compiled(model, options={"list_fallbacks": True})(x), model(x))
    assert capsys.readouterr().err == "kirsch: inference graph: 1 kernel(s); 0 operation(s) stay in PyTorch\n"
    assert len(compiles) == 1 and "const " in compiles[0][0]


@pytest.mark.parametrize("masks", [(), ("padding",), ("causal",), ("padding", "causal")])
def test_the_fast_paths_of_transformers(masks):
    layer, x = encoder(activation="gelu", norm_first=True).eval(), torch.randn(2, 5, 32)
    padding = torch.arange(5) >= torch.tensor([[5], [3]]) if "padding" in masks else None
    causal = torch.ones(5, 5, dtype=torch.bool).triu(1) if "causal" in masks else None

    def both(x):
        return layer(x, causal, padding), layer.self_attn(x, x, x, padding, attn_mask=causal)

    assert_same(compiled(both)(x), both(x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_floats_and_autocast(dtype):
    model, x = nn.Sequential(nn.Linear(32, 48), nn.GELU(), nn.LayerNorm(48)), torch.randn(4, 9, 32)
    exact = model(x)
    with torch.autocast("cpu", dtype):
        assert (result := compiled(model)(x)).dtype == model(x).dtype
    torch.testing.assert_close(result.float(), exact, rtol=0.03, atol=0.03)
    torch.testing.assert_close(compiled(model.to(dtype))(x.to(dtype)), exact.to(dtype), rtol=0.03, atol=0.03)


@pytest.mark.parametrize(
    ("make", "make_input"),
    [
        (Decoder, lambda n: torch.randint(50, (2 + n % 5, n))),
        (encoder, lambda n: torch.randn(2 + n % 5, n, 32)),
        (convolutional, lambda n: torch.randn(2, 3, 2 * n, n + 7)),
    ],
)
def test_sizes_that_change_share_code(make, make_input, compiles):
    model = make().eval()
    ours = compiled(model, dynamic=True)
    for x in map(make_input, range(17, 47)):
        assert_same(ours(x), model(x))
    assert sum(kernel.compile_count for _, kernel in compiles) <= 8


def test_more_sizes_than_a_program_has_symbols(compiles):
    def function(caches, x):
        return [torch.cat([cache, x]) for cache in caches]

    ours, caches, x = compiled(function), [torch.randn(4, 8) for _ in range(40)], torch.randn(1, 8)
    for _ in range(8):
        expected, caches = function(caches, x), ours(caches, x)
        assert_same(caches, expected)
    assert len(compiles) == 2
    caches[3] = torch.randn(30, 8)
    assert_same(ours(caches, x), function(caches, x))


def test_integers_that_change():
    def function(x, n):
        return x * n + torch.arange(x.shape[0]).roll(n % 3), x[1 : 2 + n % 2].sum(), x.shape[0] * n

    ours = torch.compile(function, backend="kirsch", dynamic=True)
    for length, n in [(5, 2), (9, 7), (6, 1 << 33), (6, -4), (7, 0), (1, 3), (0, 3)]:
        x = torch.randn(length)
        assert_same(ours(x, n), function(x, n))


def test_sizes_that_data_decides():
    def function(x):
        rows = x.tanh()[x[:, 0] > 0]
        return (rows * 2).cumsum(0) / (rows.shape[0] + 1)

    for x in (torch.randn(20, 3), torch.randn(20, 3), -torch.ones(20, 3)):
        assert_same(compiled(function)(x), function(x))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[1::2, 1:, ::3],
        lambda x: x[:, :1].expand(-1, 4, -1),
        lambda x: x.as_strided((4, 5, 3), (2, 1, 7), 5),
        lambda x: torch._neg_view(x),
    ],
)
def test_any_strides_go_in_and_eagers_come_out(view, dynamic):
    def function(x):
        return x.exp() + 1, x.mT @ x, x.transpose(0, 2).contiguous()

    ours = compiled(function, dynamic=dynamic)
    for x in (view(torch.randn(6, 5, 9)), view(torch.randn(8, 7, 12)))[: 1 + dynamic]:
        results, expected = ours(x), function(x)
        assert_same(results, expected)
        assert [result.stride() for result in results] == [wanted.stride() for wanted in expected]


def test_views_share_memory_and_inputs_change_as_in_eager_mode():
    def function(x, y):
        y[1:].mul_(x[1:])
        z = x + y
        return x[2:].t(), z, z.view(-1)[3:], z.clone(), x + y

    x, y = torch.randn(2, 4, 3).unbind()
    x, y, y_copy = x.clone(), y.clone(), y.clone()
    results = compiled(function)(x, y)
    assert_same((results, y), (function(x, y_copy), y_copy))
    storages = [tensor.untyped_storage().data_ptr() for tensor in (x, *results)]
    assert [storages.index(storage) for storage in storages] == [0, 0, 2, 2, 4, 5]


def test_as_strided_finds_the_storage_that_a_scatter_keeps():
    def function(x):
        return x[1:, 2:].slice_scatter(x[:1, 2:] * 2, end=1).as_strided((3, 3), (5, 1), 2) + 1

    x = torch.randn(4, 5)
    assert_same(compiled(function)(x), function(x))


def test_floats_that_change_and_items():
    def function(x, scale):
        return (x * scale).clamp(max=scale) + x.sum().item(), functional.leaky_relu(x, scale)

    ours, x = compiled(function), torch.randn(7)
    for scale in (0.5, 0.25, -3.0):
        assert_same(ours(x, scale), function(x, scale))


def test_what_kirsch_lacks_stays_in_pytorch_and_is_listed(capsys, compiles):
    def function(x):
        ranked = (x * 2).sort().values
        return torch.fft.fft(ranked + 1).abs() - x.lgamma()

    x = torch.rand(4, 8)
    assert_same(compiled(function, options={"list_fallbacks": True})(x), function(x))
    first, *lines = capsys.readouterr().err.splitlines()
    assert (
        first == "kirsch: inference graph: 3 kernel(s); 4 operation(s) stay in PyTorch" and len(compiles) == 3
    )
    line = function.__code__.co_firstlineno
    assert lines[0].split(None, 1) == ["1", f"aten.sort.default at {__file__}:{line + 1}: Kirsch lacks it"]
    assert lines[2].endswith(f"aten.abs.default at {__file__}:{line + 2}: a tensor is of torch.complex64")


def test_random_numbers_are_drawn_in_eagers_order():
    def function(x):
        return torch.bernoulli(x.sigmoid()) + torch.rand(x.shape) * torch.randn_like(x)

    x, results = torch.randn(5, 7), []
    for run in (compiled(function), function):
        torch.manual_seed(3)
        results.append(run(x))
    assert_same(*results)


def test_branches_stay_in_pytorch():
    def function(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)) + 1

    for x in (torch.ones(3), -torch.ones(3)):
        assert_same(compiled(function)(x), function(x))


def test_a_piece_ends_at_the_most_operands(monkeypatch, compiles):
    monkeypatch.setattr(partition, "_MOST_OPERANDS", 6)
    model, x = nn.Sequential(*(nn.Linear(8, 8) for _ in range(9))), torch.randn(2, 8)
    assert_same(compiled(model)(x), model(x))
    assert len(compiles) == 3


@pytest.mark.parametrize("position", [4, -1])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: functional.embedding(n, x) * 2,
        lambda x, n: x.index_select(0, n) * 2,
        lambda x, n: x[:, 0].gather(0, n) * 2,
        lambda x, n: x[:, 0].scatter_add(0, n, x[:, 1]) * 2,
        lambda x, n: functional.cross_entropy(x.t()[:2], n),
    ],
)
def test_a_bad_index_raises_pytorchs_error_at_the_users_line(function, position):
    with pytest.raises(
        (IndexError, RuntimeError), match=rf"at {re.escape(__file__)}:\d+: .*out of (range|bounds)"
    ):
        compiled(function)(torch.randn(4, 3), torch.tensor([0, position]))


@pytest.mark.parametrize("bias", [False, True])
def test_a_product_of_two_types_raises_pytorchs_error(bias):
    with pytest.raises(RuntimeError, match="same dtype"):
        compiled(nn.Linear(3, 2, bias))(torch.ones(4, 3).double())


def test_a_long_running_sum_does_not_drift():
    x = torch.full((500_000,), 0.01)
    assert torch.equal(compiled(lambda a: a.cumsum(0))(x), x.cumsum(0))


def test_a_piece_that_kirsch_refuses_runs_in_pytorch_with_a_warning(monkeypatch):
    def refuse(*arguments):
        raise kirsch.Error("it is too large")

    monkeypatch.setattr(kernels, "compile_taking", refuse)
    model, x = Decoder(), torch.randint(50, (2, 5))
    with pytest.warns(RuntimeWarning, match="Kirsch left a part of a graph to PyTorch: it is too large"):
        assert_same(compiled(model, dynamic=True)(x), model(x))


def test_fast_math_takes_other_roundings():
    layers = [nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3)]
    model, x = nn.Sequential(*layers).eval(), torch.randn(2, 32, 24, 24)
    default = compiled(model)(x)
    fast = compiled(model, options={"math": "fast"})(x)
    assert_same(fast, model(x))
    assert not torch.equal(fast, default)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fast": True}, "no option 'fast'; its options are list_fallbacks, math, pack_weights"),
        ({"math": "quick"}, "it must be default, strict or fast"),
        ({"pack_weights": "no"}, "'pack_weights' must be True or False, not 'no'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(Exception, match=message):
        compiled(torch.sin, options=options)(torch.ones(2))


def test_kernels_follow_pytorchs_thread_count(compiles):
    model, x, before = nn.Linear(512, 512), torch.randn(512, 512), torch.get_num_threads()
    ours = compiled(model, mode="max-autotune")
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            assert_same(ours(x), model(x))
    finally:
        torch.set_num_threads(before)
    assert ["parallel" in kernel.schedule.chain for _, kernel in compiles] == [False, True]


def test_calls_from_several_threads():
    model, batches, results = Decoder(), [torch.randint(50, (4, n)) for n in range(20, 100, 10)], {}
    ours = compiled(model, dynamic=True)
    ours(batches[0])

    def work(n):
        with torch.no_grad():
            results[n] = [ours(batches[n]) for _ in range(5)][-1]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(len(batches))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(results, {n: model(batch) for n, batch in enumerate(batches)})
