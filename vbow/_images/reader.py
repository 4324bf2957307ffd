"""The optional first step, which says how images are read."""

from collections.abc import Callable
from typing import Any

from vbow._base import StatelessStep
from vbow._images.options import ReadOptions
from vbow._images.sequence import Images, as_images


class ImageReader(StatelessStep):
    """Say how the extractor that follows should read images.

    Without this step, extractors read with its defaults. Positions on bags are in the pixels of
    the image as it is read, after `max_side` and `min_side`.

    Parameters
    ----------
    max_side, min_side, value_range, keep_bands, read
        As in `read_image`.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import ImageReader
    >>> twelve_bits = np.full((600, 800), 4095, np.uint16)
    >>> images = ImageReader(max_side=200, value_range=(0, 4095)).transform([twelve_bits])
    >>> images[0].shape, round(float(images[0].max()), 3)
    ((150, 200), 1.0)
    """

    def __init__(
        self,
        *,
        max_side: int | None = None,
        min_side: int | None = None,
        value_range: tuple[float, float] | None = None,
        keep_bands: bool = False,
        read: Callable[[str], Any] | None = None,
    ) -> None:
        self.max_side = max_side
        self.min_side = min_side
        self.value_range = value_range
        self.keep_bands = keep_bands
        self.read = read

    def _transform(self, X: Any) -> Images:
        options = self.max_side, self.min_side, self.value_range, self.keep_bands, self.read
        return as_images(X, ReadOptions(*options))
