"""The filters of bench/filters/, on bytes, against the same arithmetic in numba, with OpenCV beside it."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import arrays
from suite import ROOT, Row, Suite, compile_entry
from timing import Contender

# The shape of a pixel of each filter's input.
FILTERS = {"grey": (3,), "gaussian": (), "sobel": (), "median": (), "resize": (3,), "demosaic": ()}
# OpenCV's fixed-point weights have other widths.
OPENCV_ERROR = 2


def correlate(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    windows = sliding_window_view(x, taps.shape)
    return sum(int(tap) * windows[..., r, s] for (r, s), tap in np.ndenumerate(taps))


def shrink_rows(x: np.ndarray) -> np.ndarray:
    rows = 2 * len(x) // 3
    at, share = np.divmod((2 * np.arange(rows) + 1) * len(x) * 128 // rows - 128, 256)
    return (256 - share)[:, None, None] * x[at] + share[:, None, None] * x[at + 1]


def define(name: str, image: np.ndarray) -> np.ndarray:
    x = image.astype(np.int32)
    match name:
        case "grey":
            return (x @ [77, 150, 29] + 128) >> 8
        case "gaussian":
            return (correlate(x, np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])) + 128) >> 8
        case "sobel":
            taps = np.outer([1, 2, 1], [-1, 0, 1])
            return np.minimum(abs(correlate(x, taps)) + abs(correlate(x, taps.T)), 255)
        case "median":
            return np.median(sliding_window_view(image, (3, 3)), (2, 3)).astype(int)
        case "resize":
            return (shrink_rows(shrink_rows(x).swapaxes(0, 1)).swapaxes(0, 1) + 32768) >> 16
        case "demosaic":
            colour = (np.indices(x.shape) % 2 == 0).sum(0)
            tent, cross = np.outer([1, 2, 1], [1, 2, 1]), np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]])
            planes = [correlate(x * (colour == c), taps) for c, taps in enumerate([tent, cross, tent])]
            return (np.stack(planes, -1) + 2) >> 2
    raise ValueError(f"the benchmark has no definition of {name}")


def enter_opencv(cv2: ModuleType, name: str, x: np.ndarray, expected: np.ndarray) -> Contender:
    """It computes the borders too, which are not checked."""
    y = arrays.empty(expected.shape if name == "resize" else x.shape[:2] + expected.shape[2:], "u8")
    gx, gy, other = np.empty(y.shape, np.int16), np.empty(y.shape, np.int16), np.empty_like(y)

    def sobel() -> np.ndarray:
        cv2.spatialGradient(x, gx, gy)
        return cv2.add(cv2.convertScaleAbs(gx, y), cv2.convertScaleAbs(gy, other), y)

    calls: dict[str, Callable[[], np.ndarray]] = {
        "grey": lambda: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY, y),
        "gaussian": lambda: cv2.GaussianBlur(x, (5, 5), 0, y),
        "sobel": sobel,
        "median": lambda: cv2.medianBlur(x, 3, y),
        "resize": lambda: cv2.resize(x, y.shape[1::-1], y, interpolation=cv2.INTER_LINEAR),
        "demosaic": lambda: cv2.cvtColor(x, cv2.COLOR_BayerBGGR2RGB, y),
    }
    border = (len(y) - len(expected)) // 2
    inside = y[border : len(y) - border, border : y.shape[1] - border]
    check = partial(arrays.find_difference, expected=expected, allowed=OPENCV_ERROR)
    return Contender("opencv", calls[name], lambda: inside, find_fault=check)


def make_row(name: str, height: int, width: int, modules: dict[str, ModuleType], threads: int) -> Row:
    x = arrays.random_bytes((height, width, *FILTERS[name]), 1)
    if name == "sobel":
        x >>= 2  # Or most of the result would be 255.
    expected = define(name, x)
    y = arrays.empty(expected.shape, "u8")
    source, sizes = (ROOT / f"bench/filters/{name}.kir").read_text(), {"H": height, "W": width}
    peers = []
    if "numba" in modules:
        import image_loops

        peers.append(
            Contender("numba", image_loops.bind(getattr(image_loops, name), x, y, threads), lambda: y)
        )
    return Row(
        group=name,
        name=f"{name} {height}x{width}",
        dtype="u8",
        enter_kirsch=lambda variant, options: compile_entry(variant, source, [x], y, sizes=sizes, **options),
        peers=peers,
        references=[enter_opencv(modules["cv2"], name, x, expected)] if "cv2" in modules else [],
        find_fault=partial(arrays.find_difference, expected=expected),
        outputs=[y],
    )


def main() -> None:
    suite = Suite("images", __doc__, "HEIGHTxWIDTH; may be repeated", can_schedule=True, dtypes=("u8",))
    names = suite.select(FILTERS, lambda name: [name])
    drawn = np.random.default_rng(suite.options.seed).integers(200, 3000, (suite.options.random, 2)).tolist()
    sizes = [*(map(int, text.split("x")) for text in suite.options.shape), *drawn] or [(1080, 1920)]
    modules = suite.load_peers("numba", "cv2")
    if "cv2" in modules:
        modules["cv2"].setNumThreads(suite.threads)
    for height, width in sizes:
        for name in names:
            suite.race(make_row(name, height, width, modules, suite.threads))
    suite.finish()


if __name__ == "__main__":
    main()
