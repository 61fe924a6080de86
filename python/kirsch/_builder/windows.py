"""A window that slides over the axes after a batch and its channels."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import formula as f
from .checks import require
from .sizes import Extent, key_of, minimum
from .tensor import Tensor


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis."""

    extent: Extent
    size: int
    stride: int = 1
    dilation: int = 1
    before: Extent = 0
    after: Extent = 0
    # Whether a last, partial window counts too. None does that starts in the padding at the end.
    rounds_up: bool = False

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def count(self) -> Extent:
        room = self.extent + self.before + self.after - self.span
        if not self.rounds_up:
            return room // self.stride + 1
        return minimum(-(-room // self.stride) + 1, -(-(self.extent + self.before) // self.stride))


def index_names(rank: int) -> list[str]:
    """For the batch, the channels and so many more axes, so that schedules read well."""
    return ["n", "f", *("dhw"[-rank:] if rank <= 3 else [f"w{d}" for d in range(rank)])]


class Window:
    def __init__(self, slides: Sequence[Slide]) -> None:
        self.slides, self.counts = slides, [slide.count for slide in slides]
        for slide, count in zip(slides, self.counts, strict=True):
            require(
                count >= 1, f"its window, which spans {slide.span}, does not fit in an axis of {slide.extent}"
            )
        rank = len(slides)
        names = "qrs"[-rank:] if rank <= 3 else [f"r{d}" for d in range(rank)]
        # The position within the window along each axis, and those of them that are indices.
        self.places: list[f.Value] = [
            f.index(name, slide.size) if slide.size > 1 else 0
            for name, slide in zip(names, slides, strict=True)
        ]
        self.taps = [place for place in self.places if isinstance(place, f.Expr)]
        self.may_overhang = any(s.rounds_up or key_of([s.before, s.after]) != (0, 0) for s in slides)

    def positions(self, at: f.Subscripts) -> list[f.Value]:
        """Under the window that is at `at` along the sliding axes."""
        moves = zip(self.slides, at, self.places, strict=True)
        return [slide.stride * i + slide.dilation * place - slide.before for slide, i, place in moves]

    def read(self, x: Tensor, at: f.Subscripts, outside: f.Value) -> f.Value:
        """The element of `x` under the window at `at`, whose first two subscripts are those of `x`."""
        element = x[(*at[:2], *self.positions(at[2:]))]
        return f.pad(element, outside) if self.may_overhang else element
