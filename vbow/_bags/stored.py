"""Descriptors that were computed elsewhere, as blocks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vbow import _compute
from vbow._bags.bag import Bag
from vbow._bags.blocks import Block, Places, Source, block_length
from vbow._compute.threads import spans

_MAX_MAGNITUDE = np.float32(1e15)  # squared distances stay within float32


@dataclass(eq=False)
class StoredBlock(Block):
    """Some `rows` of an array, which is only read and converted when they are asked for."""

    array: np.ndarray
    rows: Any  # a slice, or an array of indices
    all_places: Places
    image_shape: Any
    width: int

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start if isinstance(self.rows, slice) else len(self.rows)

    def take(self, indices: np.ndarray) -> Block:
        is_slice = isinstance(self.rows, slice)
        return replace(self, rows=self.rows.start + indices if is_slice else self.rows[indices])

    def descriptors(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            values = np.require(self.array[self.rows], np.float32, ["C", "A", "E"])
        if not _compute.scans.is_bounded(values.reshape(-1), _MAX_MAGNITUDE):
            raise ValueError(
                f"Its descriptors hold NaN, infinity or values beyond {_MAX_MAGNITUDE:g}. Drop or "
                "replace those rows."
            )
        return values

    def places(self) -> Places:
        return Places(*(None if part is None else part[self.rows] for part in self.all_places))


def stored_blocks(value: Any) -> list[Block]:
    """Check an (n, d) array or a `Bag`, and cut it into blocks."""
    if value is None:
        raise ValueError(
            "Its descriptors are None. For an image that has none, give an empty array."
        )
    bag = value if isinstance(value, Bag) else Bag(value)
    if np.ma.is_masked(bag.descriptors):
        raise ValueError("Its descriptors have masked values. Drop those rows first.")
    array = np.asarray(bag.descriptors)
    if array.shape == (0,):
        array = array.reshape(0, 0)
    if array.ndim != 2 or array.dtype.kind not in "biuf" or (len(array) and not array.shape[1]):
        raise ValueError(
            f"Descriptors must be numbers of shape (n_descriptors, n_values); got shape "
            f"{array.shape} of {array.dtype}. Images need an extractor first."
        )
    n, width = array.shape
    places = Places(
        _check_place("positions", bag.positions, (n, 2)),
        _check_place("scales", bag.scales, (n,)),
        _check_place("orientations", bag.orientations, (n,)),
    )
    shape: Any = bag.image_shape
    if shape is not None:
        shape = tuple(shape[:2])
        if len(shape) != 2 or not min(shape) > 0:
            raise ValueError(f"image_shape must be a positive (height, width); got {shape}.")
    elif places.positions is not None and n:
        if places.positions.min() < -0.5:
            raise ValueError("Its positions are negative. Measure them from the top left corner.")
        margin = np.maximum(places.positions.min(axis=0), 0)
        shape = tuple((margin + places.positions.max(axis=0) + 1).tolist())
    runs = spans(n, block_length(width)) or [slice(0, 0)]
    return [StoredBlock(array, rows, places, shape, width) for rows in runs]


def _check_place(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if value is None:
        return None
    array = np.ascontiguousarray(value, np.float32)
    if (array.shape != shape and (array.size or shape[0])) or not np.isfinite(array).all():
        raise ValueError(f"Its {name} must be finite and of shape {shape}; got {array.shape}.")
    return array.reshape(shape)


@dataclass(frozen=True)
class StoredSource(Source):
    """The items of `X` are the descriptors."""

    known_width: int | None

    @property
    def width(self) -> int | None:
        return self.known_width

    def blocks(self, item: Any) -> list[Block]:
        return stored_blocks(item)

    def describe(self) -> str:
        return "given descriptors"
