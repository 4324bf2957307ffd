"""A lazy sequence of images."""

import os
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np

from vbow._images.options import ReadOptions
from vbow._images.read import load
from vbow._lazy import Items, LazySequence, count_of, is_path


@dataclass(frozen=True, eq=False, repr=False)
class Images(LazySequence):
    """Images with the options to read them by. Indexing with an integer reads one."""

    options: ReadOptions
    _NEXT_STEP = "Add an extractor such as PatchExtractor, then a vocabulary and an encoder."

    def _compute(self, position: int) -> np.ndarray:
        return load(self.items[position], self.options, color=True).as_array()

    def __repr__(self) -> str:
        return f"<Images: {count_of(len(self), 'image')}, read on demand>"


def as_images(X: Any, options: ReadOptions | None = None) -> Images:
    """Check `X` without reading a pixel. `options` replaces the defaults."""
    if isinstance(X, Images) and options is None:
        return X
    if isinstance(X, LazySequence):
        raise ValueError(
            f"This step takes paths, arrays or PIL images, but got {type(X).__name__}. A pipeline "
            "has at most one ImageReader, then one extractor; join several with a FeatureUnion."
        )
    check_not_one_image(X)
    items, options = Items.of(X), options or ReadOptions()
    # Workers keep the working directory that they started in, so paths become absolute here.
    values = [_absolute(value, options) for value in items.values]
    items = replace(items, values=values)
    for position, value in enumerate(values):
        if value is None or isinstance(value, Number):
            raise ValueError(f"X[{position}] is {value!r}, not a path, an array or a PIL image.")
        if is_path(value) and options.read is None and not os.path.exists(value):
            raise FileNotFoundError(
                f"Cannot use {items.name(position)}. No such file exists: check the path."
            )
        if is_path(value) and options.read is None and os.path.isdir(value):
            raise ValueError(
                f"Cannot use {items.name(position)}. It is a folder: list its images with "
                "vbow.datasets.load_folder."
            )
    return Images(items, options)


def check_not_one_image(X: Any) -> None:
    is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    if is_numeric and (X.ndim == 2 or (X.ndim == 3 and X.shape[2] <= 4)):
        raise ValueError(
            f"X has shape {X.shape}, which is a single image. Wrap it in a list: [image]. If its "
            "rows are flattened images, reshape it to (n_images, height, width)."
        )


def _absolute(value: Any, options: ReadOptions) -> Any:
    # A custom reader may take names that are not files.
    if is_path(value) and not os.path.isabs(value) and (not options.read or os.path.exists(value)):
        return os.path.join(os.getcwd(), value)
    return value
