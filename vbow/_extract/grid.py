"""Descriptors of square patches on a regular grid, at one or more scales."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vbow import _compute
from vbow._bags.blocks import Block, Places, block_length
from vbow._bags.codebooks import Vocabulary
from vbow._checks import check_real
from vbow._extract.base import ImageSource
from vbow._images.pixels import check_pixel_count
from vbow._images.read import Picture

_BLANK = 1e-6  # resizing leaves a constant image constant to within this


def check_scales(scales: Any) -> tuple[float, ...]:
    if np.ndim(scales) != 1 or not len(scales):
        raise ValueError(
            f"scales must be a sequence of numbers, such as (1.0, 0.5); got {scales!r}."
        )
    return tuple(check_real("Each of scales", scale, positive=True) for scale in scales)


@dataclass(frozen=True)
class GridSource(ImageSource):
    """Patches lie wholly inside the image, from its top left corner on."""

    size: int
    step: int
    scales: tuple[float, ...]

    @abstractmethod
    def channel_width(self) -> int:
        """The number of values that each channel adds to a descriptor."""

    @abstractmethod
    def compute(self, pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """The descriptors of the patches with the given top left corners, in prepared `pixels`."""

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """Turn (H, W, C) pixels into the form that `compute` takes."""
        return pixels

    def centre(self) -> float:
        """A descriptor's position, from its corner."""
        return (self.size - 1) / 2

    def margin(self) -> int:
        """How far outside its patch a descriptor looks."""
        return 0

    def block_length(self, width: int) -> int:
        return block_length(width)

    def shortcut(self, block: "GridBlock", vocabulary: Vocabulary) -> np.ndarray | None:
        """The words of `block`, if they can be found without computing its descriptors."""
        return None

    @property
    def width(self) -> int | None:
        return self.n_channels and self.n_channels * self.channel_width()

    def cut(self, picture: Picture) -> list[Block]:
        n_channels = self.n_channels or picture.pixels.shape[2]
        shape, width = picture.pixels.shape[:2], n_channels * self.channel_width()
        blocks: list[Block] = []
        if not _compute.scans.is_constant(picture.pixels, _BLANK):
            for scale in self.scales:
                blocks += self._cut(picture, scale, width)
        if blocks:
            return blocks
        pixel = self.prepare(np.zeros((1, 1, n_channels), np.float32))
        return [GridBlock(self, pixel, range(0), range(1), None, (1.0, 1.0), shape, width)]

    def _cut(self, picture: Picture, scale: float, n_values: int) -> Iterator[Block]:
        height, width = original = picture.pixels.shape[:2]
        shape = round(height * scale), round(width * scale)
        if min(shape) < self.size:
            return
        check_pixel_count(*shape)
        pixels = _compute.resample.resize(picture.pixels, shape)
        if pixels.shape[2] == 1 and self.n_channels == 3:
            pixels = np.concatenate([pixels] * 3, axis=2)
        pixels = self.prepare(pixels)
        rows = range(0, shape[0] - self.size + 1, self.step)
        cols = range(0, shape[1] - self.size + 1, self.step)
        usable = None
        if picture.valid is not None:
            valid = _compute.resample.resize_valid(picture.valid, shape)
            usable = self._usable(valid)[: len(rows), : len(cols)]
        zoom = height / shape[0], width / shape[1]
        for down, across in _tiles(len(rows), len(cols), self.block_length(n_values)):
            chosen = (
                None if usable is None else np.flatnonzero(usable[down, across]).astype(np.int32)
            )
            yield GridBlock(
                self, pixels, rows[down], cols[across], chosen, zoom, original, n_values
            )

    def _usable(self, valid: np.ndarray) -> np.ndarray:
        """For each corner on the grid, whether its descriptor sees only valid pixels."""
        from scipy.ndimage import minimum_filter  # slow to import, and only masks need it

        clear = minimum_filter(valid, self.size + 2 * self.margin(), mode="nearest")
        return clear[self.size // 2 :: self.step, self.size // 2 :: self.step]


def _tiles(n_rows: int, n_cols: int, size: int) -> Iterator[tuple[slice, slice]]:
    """Cut a grid into near-equal runs of at most `size` points: whole rows, or parts of one."""
    across = -(-n_cols // -(-n_cols // size))
    down = -(-n_rows // -(-n_rows // max(size // n_cols, 1)))
    for row in range(0, n_rows, down):
        for col in range(0, n_cols, across):
            yield slice(row, row + down), slice(col, col + across)


@dataclass(eq=False)
class GridBlock(Block):
    """The patches with corners in `rows` x `cols`, or those `chosen` among them in raster order."""

    source: GridSource
    pixels: np.ndarray
    rows: range
    cols: range
    chosen: np.ndarray | None
    zoom: tuple[float, float]  # the input's pixels for each of these
    image_shape: tuple[int, int]
    width: int

    def __len__(self) -> int:
        return len(self.rows) * len(self.cols) if self.chosen is None else len(self.chosen)

    def take(self, indices: np.ndarray) -> "GridBlock":
        chosen = indices.astype(np.int32) if self.chosen is None else self.chosen[indices]
        layout = self.zoom, self.image_shape, self.width
        return GridBlock(self.source, self.pixels, self.rows, self.cols, chosen, *layout)

    def _corners(self) -> np.ndarray:
        chosen = np.arange(len(self), dtype=np.int32) if self.chosen is None else self.chosen
        return _compute.grid.grid_points(
            chosen, self.rows.start, self.cols.start, len(self.cols), self.cols.step
        )

    def descriptors(self) -> np.ndarray:
        return self.source.compute(self.pixels, self._corners())

    def places(self) -> Places:
        positions = _compute.grid.rescale(self._corners(), *self.zoom, self.source.centre())
        return Places(positions, np.full(len(self), self.source.size * self.zoom[0], np.float32))

    def words(self, vocabulary: Vocabulary) -> np.ndarray:
        words = self.source.shortcut(self, vocabulary)
        return super().words(vocabulary) if words is None else words
