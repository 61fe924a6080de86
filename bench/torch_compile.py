"""The `torch.compile` back end: inference against Inductor with freezing, and training against eager mode.

A group is `inference`, `more_inference`, `training`, `first_call` or `threads`; or a row, such as `bert` or
`first_call.bert`.
"""

import copy
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
import torch._inductor.config

import arrays
import timing
import torch_models
from kirsch._torch import piece
from suite import Entry, Row, Suite
from timing import Contender


class Case(NamedTuple):
    group: str
    model: str
    batch: int
    size: int

    def __str__(self) -> str:
        return f"{self.model} {self.batch}x{self.size}"


INFERENCE = [
    ("bert", 1, 128),
    ("gpt2", 1, 128),
    ("vit", 1, 224),
    ("resnet50", 1, 224),
    ("mobilenet_v2", 1, 224),
]
MORE = [("distilbert", 8, 40), ("llama", 1, 64), ("resnet18", 4, 160), ("mobilenet_v3_large", 4, 192)]
MORE += [("efficientnet_b0", 1, 224), ("convnext_tiny", 1, 224)]
TRAINING = [("transformer", 8, 128), ("transformer_dropout", 8, 128)]
TRAINING += [("convnet", 64, 32), ("resnet8", 32, 32), ("lenet", 64, 28)]
GROUPS = {"inference": INFERENCE, "more_inference": MORE, "training": TRAINING, "first_call": INFERENCE}
GROUPS["threads"] = [("alternating", 64, 256), ("alternating", 256, 512)]
# A rounding can turn a ReLU on or off, so eager mode's own gradients are up to a third as far from float64's.
MOST_GRADIENT_ERROR = 1e-2


def first_result(result: Any) -> np.ndarray:
    return (result if isinstance(result, torch.Tensor) else result[0]).numpy()


def infer(model: Callable[..., Any], arguments: dict[str, Any]) -> np.ndarray:
    with torch.no_grad():
        return first_result(model(**arguments))


def start_inference(backend: str, model: Callable[..., Any], arguments: dict[str, Any]) -> Callable[[], Any]:
    """It makes the first call."""
    call = partial(infer, torch.compile(model, backend=backend), arguments)
    with torch._inductor.config.patch(freezing=backend == "inductor"):
        call()
    return call


def enter(start: Callable[[], Callable[[], Any]], variant: str, options: dict[str, Any]) -> Entry:
    call, seconds = timing.timed(start)
    return Entry(Contender(variant, call, is_peer=False), seconds * 1e3)


def race_inference(suite: Suite, case: Case) -> None:
    model, arguments = torch_models.for_inference(*case[1:])
    eager = Contender("eager", partial(infer, model, arguments))
    check = partial(arrays.find_fault, expected=eager.call())
    peers = [
        Contender(name, start_inference(name, model, arguments)) for name in ["inductor"] if suite.wants(name)
    ]
    ours = partial(enter, partial(start_inference, "kirsch", model, arguments))
    suite.race(Row(case.group, str(case), ours, peers, check, [], references=[eager] * suite.wants("eager")))


def start_training(
    backend: str, original: torch.nn.Module, batch: torch.Tensor, labels: torch.Tensor
) -> Callable[[], list[torch.Tensor]]:
    """A step's rate is 0, so every contender's gradients stay those of the same weights."""
    model = copy.deepcopy(original)
    if backend == "eager-channels-last":
        model, batch = (x.to(memory_format=torch.channels_last) for x in (model, batch))
    forward = model if backend.startswith("eager") else torch.compile(model, backend=backend)
    optimizer = torch.optim.SGD(model.parameters(), lr=0)

    def step() -> list[torch.Tensor]:
        torch.default_generator.manual_seed(0)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(batch), labels).backward()
        optimizer.step()
        return [parameter.grad for parameter in model.parameters()]

    for _ in range(3):  # The heap stops growing.
        step()
    return step


def worst_error(gradients: list[torch.Tensor], exact: list[torch.Tensor]) -> float:
    """As a share of a gradient's length."""
    errors = [(ours - theirs).norm() / theirs.norm() for ours, theirs in zip(gradients, exact, strict=True)]
    return torch.stack(errors).max().item()


def race_training(suite: Suite, case: Case) -> None:
    model, batch, labels = torch_models.for_training(*case[1:])
    wide = batch.double() if batch.is_floating_point() else batch
    exact = start_training("eager", copy.deepcopy(model).double(), wide, labels)()
    start = partial(start_training, original=model, batch=batch, labels=labels)
    names = ["eager", *["eager-channels-last"] * (batch.dim() == 4)]
    errors = []

    def check(gradients: list[torch.Tensor]) -> str:
        errors.append(worst_error(gradients, exact))
        return (
            ""
            if errors[-1] <= MOST_GRADIENT_ERROR
            else f"a gradient is off by {errors[-1]:.1e} of its length"
        )

    peers = [Contender(name, start(name)) for name in names]
    suite.race(Row(case.group, str(case), partial(enter, partial(start, "kirsch")), peers, check, []))
    note = f"from float64; eager's are {errors[-len(peers)] * 1e6:.1f}"
    suite.record_measure(f"gradients of {case}", errors[0] * 1e6, "millionths", note)


def time_first_call(backend: str, name: str, batch: str, size: str) -> None:
    model, arguments = torch_models.for_inference(name, int(batch), int(size))
    print(timing.timed(partial(start_inference, backend, model, arguments))[1])


def measure_first_call(suite: Suite, case: Case) -> None:
    """Each in a new process, whose caches are in a new folder."""
    seconds = {}
    for backend in ["kirsch", *["inductor"] * suite.wants("inductor")]:
        with tempfile.TemporaryDirectory() as folder:
            variables = os.environ | {"TMPDIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
            command = [sys.executable, __file__, "--first-call", backend, *map(str, case[1:])]
            seconds[backend] = float(subprocess.check_output(command, env=variables).split()[-1])
        suite.record_measure(f"first call, {case}, {backend}", seconds[backend], "s")
    if "inductor" in seconds:
        suite.record_measure(
            f"first call, {case}, share", seconds["kirsch"] / seconds["inductor"], "of Inductor's"
        )


def race_alternating(suite: Suite, case: Case) -> None:
    """20 layers, each a kernel and then an operation that stays in PyTorch. `apart` makes the same calls with
    all the kernels first, and `two-pools` runs the kernels on Kirsch's own threads."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(case.size, case.size) for _ in range(20)]
    arguments = {"x": torch.randn(case.batch, case.size)}

    def model(x: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            x = torch.erfinv(torch.tanh(layer(x)) * 0.9)
        return x

    kernels, run = [], piece.Piece.run

    def record(*given: Any) -> Any:
        kernels.append(partial(run, *given))
        return run(*given)

    with mock.patch.object(piece.Piece, "run", record):
        start_inference("kirsch", model, arguments)

    def alternating() -> np.ndarray:
        return [torch.erfinv(kernel()[0]) for kernel in kernels][-1].numpy()

    def apart() -> np.ndarray:
        return list(map(torch.erfinv, [kernel()[0] for kernel in kernels]))[-1].numpy()

    def with_two_pools() -> np.ndarray:
        call = piece.call_with_capsules
        with mock.patch.object(piece, "call_with_capsules", lambda *given: call(*given[:2], None)):
            return alternating()

    references = [Contender("apart", apart), Contender("two-pools", with_two_pools)]
    check = partial(arrays.find_fault, expected=infer(model, arguments))
    ours = partial(enter, lambda: alternating)
    suite.race(Row(case.group, str(case), ours, [], check, [], references=references))


def main() -> None:
    suite = Suite("torch_compile", __doc__, 'MODEL BATCHxSIZE, such as "bert 4x64" or one of torchvision\'s')
    torch.set_num_threads(suite.threads)
    suite.load_peers("torch", builtin={"inductor": torch.__version__, "eager": torch.__version__})
    cases = [Case(group, *row) for group, rows in GROUPS.items() for row in rows]
    cases = suite.select(
        cases, lambda c: [c.group, f"first_call.{c.model}" if c.group == "first_call" else c.model]
    )
    if suite.options.shape:
        cases = cases if suite.options.group else []
        for model, sizes in map(str.split, suite.options.shape):
            group = "training" if model in torch_models.TRAINED_MODELS else "inference"
            cases.append(Case(group, model, *map(int, sizes.split("x"))))
    runs = {"training": race_training, "first_call": measure_first_call, "threads": race_alternating}
    for case, following in zip(cases, [*cases[1:], None], strict=True):
        torch._dynamo.reset()
        runs.get(case.group, race_inference)(suite, case)
        if following is None or following.group != case.group:
            suite.summarize()
    suite.finish()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--first-call"]:
        time_first_call(*sys.argv[2:])
    else:
        main()
