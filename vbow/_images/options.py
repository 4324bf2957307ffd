"""The options of reading an image."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vbow._checks import check_flag, check_integer
from vbow._images.reduced import ReducedPhotos


@dataclass(frozen=True)
class ReadOptions:
    """The checked parameters of `read_image`, and the photos that they have shrunk so far."""

    max_side: int | None = None
    min_side: int | None = None
    value_range: tuple[float, float] | None = None
    keep_bands: bool = False
    read: Callable[[str], Any] | None = None

    def __post_init__(self) -> None:
        for name in ("max_side", "min_side"):
            if (side := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_integer(name, side))
        if self.min_side and self.max_side and self.min_side > self.max_side:
            raise ValueError(
                f"min_side must not exceed max_side; got {self.min_side} and {self.max_side}."
            )
        if self.value_range is not None:
            object.__setattr__(self, "value_range", _check_range(self.value_range))
        check_flag("keep_bands", self.keep_bands)
        if self.read is not None and not callable(self.read):
            raise ValueError(f"read must be a function of a path, or None; got {self.read!r}.")

    @cached_property
    def reduced(self) -> ReducedPhotos:
        return ReducedPhotos()

    def __getstate__(self) -> dict[str, Any]:  # pixels belong in no cache key or worker's task
        return {name: value for name, value in vars(self).items() if name != "reduced"}

    def fitted_shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        """Scale (height, width) so that the longer side lies from `min_side` to `max_side`."""
        longer = max(shape)
        target = min(max(longer, self.min_side or 0), self.max_side or math.inf)
        if target == longer or 0 in shape:
            return shape
        height, width = (max(1, round(side * target / longer)) for side in shape)
        return height, width


def _check_range(value_range: Any) -> tuple[float, float]:
    try:
        black, white = map(float, value_range)
    except (TypeError, ValueError):
        black = white = math.nan
    if not -math.inf < black < white < math.inf:
        raise ValueError(
            "value_range must be two finite numbers, black and then a greater white, such as "
            f"(0, 4095); got {value_range!r}."
        )
    return black, white
