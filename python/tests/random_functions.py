"""Random NumPy functions, as source: views, assignments, loops and branches on arrays of one type."""

import random

import numpy as np

TYPES = [np.float64, np.float64, np.int64, np.int32, np.float32, np.uint8]


class Writer:
    """It keeps the statements that NumPy takes, so it needs no model of shapes."""

    def __init__(self, seed):
        self.draw, self.values = random.Random(seed), np.random.default_rng(seed)
        self.dtype = self.draw.choice(TYPES)
        self.lengths = [self.draw.randint(5, 9), self.draw.randint(1, 8)]
        self.ranks = [self.draw.choice([1, 2, 2, 3]) for _ in range(self.draw.randint(1, 3))]
        self.axes = [[self.draw.choice([0, 0, 1]) for _ in range(rank)] for rank in self.ranks]
        self.layouts = [self.draw.choice(["C", "C", "C", "F", "gaps", "reversed"]) for _ in self.ranks]
        self.is_aliased = self.draw.random() < 0.1
        self.arguments = [f"x{n}" for n in range(len(self.ranks) + self.is_aliased)]
        self.names, self.counters, self.lines, self.seed = list(self.arguments), [], [], seed

    def inputs(self, growth=0):
        values, arrays = np.random.default_rng(self.seed), []
        for axes, layout in zip(self.axes, self.layouts, strict=True):
            shape = [self.lengths[axis] + growth for axis in axes]
            wide = [*shape[:-1], 2 * shape[-1]] if layout == "gaps" else shape
            array = values.integers(0, 9, wide).astype(self.dtype, order="F" if layout == "F" else "C")
            arrays.append(
                array[..., ::2] if layout == "gaps" else array[::-1] if layout == "reversed" else array
            )
        return arrays + [arrays[0][[..., np.s_[1:], np.s_[::-1]][self.seed % 3]]] * self.is_aliased

    def source(self, lines=None):
        body = "".join(f"    {line}\n" for line in (self.lines if lines is None else lines))
        head = f"def f({', '.join(self.arguments)}):\n    n, s = len(x0), 0\n"
        return f"{head}{body}    return {', '.join(self.names)}, s\n"

    def function(self, lines=None):
        namespace = {"np": np}
        exec(compile(self.source(lines), f"<seed {self.seed}>", "exec"), namespace)
        return namespace["f"]

    def position(self):
        plain = [str(self.draw.randint(-3, 3)), "n - 1", "n // 2", "-1", "0"]
        if not self.counters or self.draw.random() < 0.25:
            return self.draw.choice(plain)
        i, j = self.draw.choice(self.counters), self.counters[0]
        return self.draw.choice(
            [i, i, i, i, f"{i} - 1", f"{i} + 1", f"-1 - {i}", f"{i} // 2", f"({i} + {j}) % 3", f"2 * {i}"]
        )

    def subscript(self):
        a, b = self.position(), self.position()
        slices = [
            ":",
            ":",
            "1:",
            ":-1",
            "1:-1",
            "::2",
            "::-1",
            "2::-2",
            f"{a}:",
            f":{a}",
            f"{a}:{b}",
            f"{a}:{a} + 2",
        ]
        rare = ["None", "...", "[0, 2, 0]", "np.arange(n) // 2"]
        return self.draw.choice(self.draw.choices([slices, [a], rare], [5, 4, 1])[0])

    def view(self):
        name = self.draw.choice(self.names)
        indexed = f"{name}[{', '.join(self.subscript() for _ in range(self.draw.randint(1, 3)))}]"
        others = [
            f"{name}.T",
            f"{name}.reshape(-1)",
            f"{name}.ravel()[{self.subscript()}]",
            f"{name}.T[{self.subscript()}]",
        ]
        return self.draw.choice(self.draw.choices([[indexed], [name], others], [6, 2, 2])[0])

    def value(self, depth=2):
        if depth == 0 or self.draw.random() < 0.25:
            return self.draw.choice([self.view(), self.view(), self.view(), "2", "s", *self.counters])
        a, b = self.value(depth - 1), self.value(depth - 1)
        axis = self.draw.choice([0, -1])
        return self.draw.choice(
            [
                f"({a} + {b})",
                f"({a} - {b})",
                f"({a} * {b} % 7)",
                f"np.maximum({a}, {b})",
                f"np.where({a} > 3, {b}, 1)",
                f"np.sum({a}, {axis})",
                f"np.sum({a})",
                f"np.max({a}, {axis}, keepdims=True)",
                f"np.cumsum({a}, {axis})",
                f"np.roll({a}, 1, {axis})",
                f"np.copy({a})",
                f"np.concatenate([{a}, {b}], {axis})",
                f"({a} @ {b} % 5)",
                f"np.zeros_like({a})",
                f"np.pad({a}, 1, '{self.draw.choice(['constant', 'edge', 'wrap'])}')",
                f"np.argmax({a}, {axis})",
            ]
        )

    def statement(self):
        target, value, name = self.view(), self.value(), self.draw.choice(self.names)
        place = target if target.endswith("]") else f"{target}[...]"
        other = self.draw.choice(self.names)
        return self.draw.choice(
            [
                *[f"{place} = {value}"] * 4,
                *[f"{place} += {value}"] * 3,
                f"{place} -= {value}",
                f"{name} += {value}",
                f"s += np.sum({value}) % 5",
                f"s = (s + np.max({value})) % 7",
                f"{name} = {value}",
                f"{name} = {name} + {value}",
                f"{name} = {target}",
                f"{name}, {other} = {other}, {name}",
                f"{target}[{target} > 4] = {self.value(0)}",
                f"{name}[{name} > 2] -= 1",
                f"np.maximum({value}, 3, out={target}, where={target} < 6)",
                f"np.add.at({target}, [1, 0, 1], {value})",
            ]
        )

    def is_taken(self, lines):
        try:
            results = self.function(lines)(*self.inputs())
        except (ValueError, IndexError, TypeError, AttributeError, OverflowError):
            return False
        if not all(isinstance(x, np.ndarray) and 0 < x.ndim < 6 for x in results[:-1]):
            return False
        # Small whole numbers are exact in any order of sums.
        return all(np.size(x) < 5000 and np.all(np.abs(np.asarray(x, float)) < 1e4) for x in results)

    def add(self, make):
        for _ in range(60):
            if self.is_taken(lines := [*self.lines, *make()]):
                self.lines = lines
                return True
        return False

    def block(self, depth):
        pad = "    " * depth
        for _ in range(self.draw.randint(1, 3) if depth else self.draw.randint(2, 6)):
            kind = self.draw.random()
            if kind < 0.3 and depth < 2:
                self.loop(depth)
            elif kind < 0.4 and self.counters:
                i = self.counters[-1]
                test = self.draw.choice(
                    [f"{i} > 1", f"{i} % 2 == 0", f"{i} != {self.counters[0]}", f"{i} == n - 2"]
                )
                self.add(lambda test=test: [f"{pad}if {test}:", f"{pad}    {self.statement()}"])
            elif kind < 0.55 and not depth:
                name, value = f"v{len(self.names)}", self.draw.choice([self.view, self.value])
                self.names += [name] * self.add(lambda name=name, value=value: [f"{name} = {value()}"])
            else:
                self.add(lambda: [f"{pad}{self.statement()}"])

    def loop(self, depth):
        pad, outer = "    " * depth, self.counters[-1:]
        ranges = [
            "n",
            "n",
            "1, n",
            "n - 1",
            "1, n - 1",
            "n - 1, -1, -1",
            "n - 2, 0, -1",
            "0, n, 2",
            "6",
            "n // 2",
        ]
        ranges += [text for i in outer for text in (i, i, f"{i}, n", f"{i} + 1, n", f"{i} - 1, -1, -1")]
        self.counters.append("ij"[depth])
        self.lines += [
            f"{pad}for {self.counters[-1]} in range({self.draw.choice(ranges)}):",
            f"{pad}    pass",
        ]
        self.block(depth + 1)
        self.counters.pop()


def random_function(seed):
    writer = Writer(seed)
    with np.errstate(all="ignore"):
        writer.block(0)
    return writer
