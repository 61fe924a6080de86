"""A seeded part of PyTorch's operator samples. `make test-torch-operators` takes them all."""

import os
import random

import pytest
import torch
import torch._inductor.inductor_prims  # It defines `fma`.
from operator_samples import FORMS, Tally, name_of, op_db

from kirsch._torch.operators import OPERATORS, pointwise
from networks import assert_same, compiled

SEED = int(os.environ.get("KIRSCH_TEST_SEED", "0"))
SCALE = int(os.environ.get("KIRSCH_TEST_SCALE", "1"))


@pytest.mark.parametrize("form", FORMS)
def test_samples_agree_with_eager_mode(form):
    tally = Tally()
    count = len(op_db) if form == "float32" else min(30 * SCALE, len(op_db))
    for op in random.Random(f"{SEED} {form}").sample(op_db, count):
        tally.check_operation(op, form, SCALE, SEED)
    assert tally.faults == [] and tally.counts["right"] >= count // 10


def test_entries_that_the_samples_miss(capsys):
    aten, prims = torch.ops.aten, torch.ops.prims

    def function(x):
        parts = *aten.unsafe_split(x, 3, 1), *aten.unsafe_split_with_sizes(x, [1, 3])
        counted = prims.iota(6, start=2, step=3, dtype=torch.int64, device=x.device, requires_grad=False)
        others = aten._reshape_alias(x, [6, 4], [4, 1]), aten.div.Scalar_mode(x, 0.3, rounding_mode="floor")
        return [result + 1 for result in (*parts, counted, *others, prims.fma(x, x, x))]

    x = torch.randn(4, 6)
    assert_same(compiled(function, options={"list_fallbacks": True})(x), function(x))
    assert "; 0 operation(s)" in capsys.readouterr().err


def test_a_wrong_entry_would_be_found(monkeypatch):
    monkeypatch.setitem(OPERATORS, "sub", OPERATORS["add"])
    monkeypatch.setitem(OPERATORS, "sin", OPERATORS["sin"]._replace(apply=lambda t, x: pointwise.sign(t, x)))
    tally = Tally()
    for op in (op for op in op_db if name_of(op) in ("sub", "sin")):
        tally.check_operation(op, "float32", 3)
    assert {fault.split()[0] for fault in tally.faults} == {"sub", "sin"}


def test_the_table_names_pytorchs_operators():
    def exists(name):
        namespace = torch.ops if name.startswith("prims.") else torch.ops.aten
        packet, _, overload = name.partition(".")
        return hasattr(getattr(namespace, packet, None), overload or "overloads")

    assert [name for name in OPERATORS if not exists(name)] == []
