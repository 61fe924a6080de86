"""RNN, GRU and LSTM, each a recurrence within one kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ... import _builder as kb
from ..._builder import Tensor, require, require_one_type
from ..._builder import formula as f
from ..._builder.sizes import must_equal
from ..._builder.tensor import declare, define
from .elementwise import ACTIVATIONS, Function, scalar
from .registry import operator

_RECURRENT: dict[str, Any] = {
    "allowed": {"direction": ["forward", "reverse", "bidirectional"], "layout": [0, 1]},
    "more_attributes": {
        **{"activations": list[str], "activation_alpha": list[float], "activation_beta": list[float]},
        **{"clip": float, "direction": str, "hidden_size": int, "layout": int},
    },
}
_FUNCTIONS = {name.lower(): entry for name, entry in ACTIVATIONS.items()} | {
    "affine": (lambda x, alpha, beta: alpha * x + beta, {"alpha": 1.0, "beta": 0.0}),
    "scaledtanh": (lambda x, alpha, beta: alpha * f.tanh(beta * x), {"alpha": 1.0, "beta": 1.0}),
}


@dataclass
class _Pass:
    """One direction over the sequence. Its tensors are by time, batch, perhaps gate, and unit."""

    x: Tensor
    weights: Tensor  # These three have a first dimension for the direction.
    recurrent: Tensor
    bias: Tensor | None
    lengths: Tensor | None
    number: int
    is_backward: bool
    activations: Sequence[Function]
    limit: float | None

    @property
    def units(self) -> int:
        return int(self.recurrent.shape[2])

    def declare(self, *gates: int) -> Tensor:
        names = "tbgj" if gates else "tbj"
        return declare([*self.x.shape[:2], *gates, self.units], self.x.dtype, index_names=names)

    def row(self, gate: f.Value, unit: f.Expr) -> f.Value:
        return self.units * gate + unit

    def projection(self, gates: int, joined_gates: int) -> Tensor:
        """The input's part in each gate, with its bias, and with the state's bias too in the first gates."""
        k = f.index("k", self.x.shape[2])

        def body(at: list[f.Expr]) -> f.Value:
            t, b, g, j = at
            total = f.total([k], self.x[t, b, k] * self.weights[self.number, self.row(g, j), k])
            if not self.bias:
                return total
            second = self.bias[self.number, self.row(g + gates, j)]
            second = second if joined_gates == gates else f.where(g < joined_gates, second, 0)
            return total + (self.bias[self.number, self.row(g, j)] + second)

        return define(self.declare(gates), body)

    def earlier(self, state: Tensor, initial: Tensor | None, at: f.Subscripts) -> f.Value:
        t, b, j = at
        start = initial.broadcast([self.number, b, j]) if initial else 0
        return f.pad(state[t + (1 if self.is_backward else -1), b, j], start)

    def product(self, state: Callable[[f.Expr], f.Value], gate: f.Value, unit: f.Expr) -> f.Value:
        k = f.index("k", self.units)
        return f.total([k], state(k) * self.recurrent[self.number, self.row(gate, unit), k])

    def activate(self, number: int, value: f.Value) -> f.Value:
        return self.activations[number](
            value if self.limit is None else f.clip(value, -self.limit, self.limit)
        )

    def advance(self, state: Tensor, initial: Tensor | None, step: Callable[..., f.Value]) -> Tensor:
        """Defines a state, which stays as it is past its sequence's length."""

        def body(at: list[f.Expr]) -> f.Value:
            if not self.lengths:
                return step(*at)
            return f.where(at[0] < self.lengths[at[1]], step(*at), self.earlier(state, initial, at))

        return define(state, body)


def _rnn(p: _Pass, initials: Sequence[Tensor | None]) -> list[Tensor]:
    given, h = p.projection(1, 1), p.declare()

    def step(t: f.Expr, b: f.Expr, j: f.Expr) -> f.Value:
        return p.activate(
            0, given[t, b, 0, j] + p.product(lambda k: p.earlier(h, initials[0], [t, b, k]), 0, j)
        )

    return [p.advance(h, initials[0], step)]


def _gru(p: _Pass, initials: Sequence[Tensor | None], is_linear: bool) -> list[Tensor]:
    """The gates are update, reset and candidate. If it `is_linear`, reset scales the state's product."""
    given, h = p.projection(3, 2 if is_linear else 3), p.declare()

    def earlier(*at: f.Expr) -> f.Value:
        return p.earlier(h, initials[0], at)

    sums = define(
        p.declare(3 if is_linear else 2), lambda at: p.product(lambda k: earlier(*at[:2], k), *at[2:])
    )

    def gate(number: int, t: f.Expr, b: f.Expr, j: f.Expr) -> f.Value:
        return p.activate(0, given[t, b, number, j] + sums[t, b, number, j])

    if not is_linear:
        reset = define(p.declare(), lambda at: gate(1, *at) * earlier(*at))
        rest = define(p.declare(), lambda at: p.product(lambda k: reset[(*at[:2], k)], 2, at[2]))

    def step(t: f.Expr, b: f.Expr, j: f.Expr) -> f.Value:
        if is_linear:
            total = sums[t, b, 2, j] + p.bias[p.number, p.row(5, j)] if p.bias else sums[t, b, 2, j]
        candidate = p.activate(
            1, given[t, b, 2, j] + (gate(1, t, b, j) * total if is_linear else rest[t, b, j])
        )
        return (1 - gate(0, t, b, j)) * candidate + gate(0, t, b, j) * earlier(t, b, j)

    return [p.advance(h, initials[0], step)]


def _lstm(
    p: _Pass, initials: Sequence[Tensor | None], peepholes: Tensor | None, is_coupled: bool
) -> list[Tensor]:
    """The gates are input, output, forget and candidate."""
    given, c, h = p.projection(4, 4), p.declare(), p.declare()
    sums = define(
        p.declare(4),
        lambda at: given[at] + p.product(lambda k: p.earlier(h, initials[0], [*at[:2], k]), *at[2:]),
    )

    def gate(number: int, cell: f.Value, t: f.Expr, b: f.Expr, j: f.Expr) -> f.Value:
        total = sums[t, b, number, j]
        return p.activate(0, total + peepholes[p.number, p.row(number, j)] * cell if peepholes else total)

    def cell_step(t: f.Expr, b: f.Expr, j: f.Expr) -> f.Value:
        before = p.earlier(c, initials[1], [t, b, j])
        admitted = gate(0, before, t, b, j)
        kept = 1 - admitted if is_coupled else gate(2, before, t, b, j)
        return kept * before + admitted * p.activate(1, sums[t, b, 3, j])

    p.advance(c, initials[1], cell_step)
    return [p.advance(h, initials[0], lambda *at: gate(1, c[at], *at) * p.activations[2](c[at])), c]


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Function]:
    """Each takes the next alpha and beta, if it has them."""
    given = {"alpha": iter(alphas), "beta": iter(betas)}
    functions: list[Function] = []
    for name in names:
        require(name.lower() in _FUNCTIONS, f"Kirsch does not have the activation {name}")
        function, defaults = _FUNCTIONS[name.lower()]
        values = [scalar(next(given.get(key, iter(())), default)) for key, default in defaults.items()]
        functions.append(lambda x, function=function, values=values: function(x, *values))
    return functions


def _layer(
    cell: Callable[[_Pass, Sequence[Tensor | None]], list[Tensor]],
    gates: int,
    usual_activations: list[str],
    inputs: Sequence[Tensor | None],
    *,
    activations: list[str] | None = None,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Tensor, ...]:
    """The inputs are the data, weights, recurrent weights, bias, lengths and initial states."""
    x, weights, recurrent, bias, lengths, *initials = inputs
    assert x and weights and recurrent
    require_one_type(x, weights, recurrent, bias, *initials)
    require(x.rank == recurrent.rank == 3, "its data and its weights must have 3 dimensions")
    dtype, count, units = x.dtype, 2 if direction == "bidirectional" else 1, int(recurrent.shape[2])
    if layout:
        x, initials = kb.transpose(x, [1, 0, 2]), [t and kb.transpose(t, [1, 0, 2]) for t in initials]
    steps, batch, features = x.shape
    shapes = [
        (count, gates * units, features),
        (count, gates * units, units),
        (count, 2 * gates * units),
        (batch,),
    ]
    names = ["weights", "recurrent weights", "bias", "lengths", "initial state", "initial cell"]
    for t, shape, name in zip(
        [weights, recurrent, bias, lengths, *initials],
        [*shapes, *[(count, batch, units)] * 2],
        names,
        strict=False,
    ):
        require(
            not t or (t.rank == len(shape) and all(map(must_equal, t.shape, shape))),
            f"its {name} must have shape {list(shape)}",
        )
    require(hidden_size in (None, units), f"its hidden_size, {hidden_size}, is not its weights'")
    require(steps > 0, "its sequence is empty")
    functions = _activations(activations or usual_activations * count, activation_alpha, activation_beta)
    each = len(usual_activations)
    require(len(functions) >= each * count, f"it needs {each * count} activations")
    sequences, finals = [], []
    for n in range(count):
        is_backward = direction == "reverse" or n == 1
        states = cell(
            _Pass(
                kb.widened(x), weights, recurrent, bias, lengths, n, is_backward, functions[each * n :], clip
            ),
            initials,
        )
        last = kb.Span(0 if is_backward else steps - 1, 1)
        finals.append([_within(kb.sliced(state, {0: last}), lengths, dtype) for state in states])
        sequences.append(_within(states[0], lengths, dtype))
    results = [kb.stack(sequences, 1), *(kb.concatenate(states, 0) for states in zip(*finals, strict=True))]
    if layout:
        return kb.transpose(results[0], [2, 0, 1, 3]), *(kb.transpose(t, [1, 0, 2]) for t in results[1:])
    return tuple(results)


def _within(state: Tensor, lengths: Tensor | None, dtype: str) -> Tensor:
    """With zeros past each sequence's length."""
    if not lengths:
        return kb.astype(state, dtype)
    return kb.let(state.shape, dtype, lambda at: f.where(at[0] < lengths[at[1]], state[at], 0))


@operator("RNN", most_outputs=2, **_RECURRENT)
def rnn(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    **attributes: Any,
) -> tuple[Tensor, ...]:
    return _layer(_rnn, 1, ["Tanh"], [x, weights, recurrent, bias, lengths, initial], **attributes)


@operator("GRU", most_outputs=2, **_RECURRENT)
def gru(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    *,
    linear_before_reset: int = 0,
    **attributes: Any,
) -> tuple[Tensor, ...]:
    inputs = [x, weights, recurrent, bias, lengths, initial]
    return _layer(
        lambda p, initials: _gru(p, initials, bool(linear_before_reset)),
        3,
        ["Sigmoid", "Tanh"],
        inputs,
        **attributes,
    )


@operator("LSTM", most_outputs=3, **_RECURRENT)
def lstm(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    initial_cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: int = 0,
    **attributes: Any,
) -> tuple[Tensor, ...]:
    require(
        not peepholes or peepholes.shape == (recurrent.shape[0], 3 * recurrent.shape[-1]),
        "it needs 3 peepholes for each unit",
    )
    inputs = [x, weights, recurrent, bias, lengths, initial, initial_cell]
    usual = ["Sigmoid", "Tanh", "Tanh"]
    return _layer(
        lambda p, initials: _lstm(p, initials, peepholes, bool(input_forget)), 4, usual, inputs, **attributes
    )
