"""Read one image, in any of its forms, as float32 pixels on the 0-1 scale."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from vbow import _compute
from vbow._images.decode import decode_image, decode_path
from vbow._images.options import ReadOptions
from vbow._images.pixels import (
    check_layout,
    check_pixel_count,
    check_values,
    fill_masked,
    split_mask,
    to_pixels,
)


class Picture(NamedTuple):
    """An image that is ready for an extractor."""

    pixels: np.ndarray  # new C-contiguous float32 on the 0-1 scale, (H, W) or (H, W, C)
    valid: np.ndarray | None  # (H, W) bool, if the image was a masked array
    source_shape: tuple[int, int]  # upright, before max_side and min_side

    @property
    def shrinkage(self) -> tuple[float, float]:
        """The source's rows and columns for each one of `pixels`."""
        (height, width), shape = self.source_shape, self.pixels.shape
        return height / max(shape[0], 1), width / max(shape[1], 1)

    def as_array(self) -> np.ndarray:
        """The pixels, masked if the image was."""
        if self.valid is None:
            return self.pixels
        masked = np.ma.MaskedArray(self.pixels, mask=False)
        masked[~self.valid] = np.ma.masked
        return masked


def load(image: Any, options: ReadOptions, *, color: bool) -> Picture:
    """Read a path, an array or a PIL image. Unless `color`, make it grey."""
    samples, source_shape = _fetch(image, options)
    shape = options.fitted_shape(source_shape)
    check_pixel_count(*shape)

    valid = None
    if isinstance(samples, np.ma.MaskedArray):
        samples, valid = split_mask(samples)
    check_values(samples, options.value_range)
    pixels = to_pixels(np.asarray(samples), options.value_range, options.keep_bands, color)
    if valid is not None:
        fill_masked(pixels, valid)
        valid = _compute.resample.resize_valid(valid, shape)
    return Picture(_compute.resample.resize(pixels, shape), valid, source_shape)


def _fetch(image: Any, options: ReadOptions) -> tuple[np.ndarray, tuple[int, int]]:
    """The upright samples of `image`, perhaps decoded at reduced size, and its full shape."""
    if isinstance(image, str | os.PathLike):
        path = os.fsdecode(image)
        if options.read is None:
            return options.reduced.get(path, lambda: decode_path(path, options))
        image = _call_reader(options.read, path)
    if isinstance(image, Image.Image):
        return decode_image(image, options)
    samples = np.asanyarray(image)
    check_layout(samples, options.keep_bands)
    return samples, (samples.shape[0], samples.shape[1])


def _call_reader(read: Callable[[str], Any], path: str) -> Any:
    try:
        image = read(path)
    except (FileNotFoundError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"The function given as read= failed with {error!r}.") from error
    if image is None:  # as cv2.imread does for a file that it cannot read
        raise ValueError("The function given as read= returned None, not an array or a PIL image.")
    return image


def read_image(
    image: Any,
    *,
    max_side: int | None = None,
    min_side: int | None = None,
    value_range: tuple[float, float] | None = None,
    keep_bands: bool = False,
    read: Callable[[str], Any] | None = None,
) -> np.ndarray:
    """Read one image as the extractors see it: upright, on white, and on a 0-1 scale.

    Parameters
    ----------
    image : path, PIL image, or array of shape (height, width) or (height, width, n_bands)
        bool, uint8 and uint16 values are scaled by their type, and floats are taken to run from
        0 to 1. Other values need `value_range`.
    max_side : int, optional
        Shrink an image whose longer side is over this. Large JPEGs are then decoded at reduced
        size, which is faster.
    min_side : int, optional
        Enlarge an image whose longer side is under this.
    value_range : (float, float), optional
        The values of black and of white, such as ``(0, 4095)``. Values beyond them are clipped.
    keep_bands : bool, default=False
        Take any number of bands as they are. Otherwise the last of two or four bands is alpha,
        and more than four are an error.
    read : callable, optional
        Reads paths in place of Pillow: ``read(path)`` returns an array or a PIL image.

    Returns
    -------
    pixels : float32 array of shape (height, width) or (height, width, n_bands)
        Two-dimensional for a grey image. A masked array comes back masked, in every band of a
        pixel that had any band masked.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import read_image
    >>> read_image(np.array([[0, 4, 16]]), value_range=(0, 16)).tolist()
    [[0.0, 0.25, 1.0]]
    >>> read_image(np.zeros((300, 400, 3), np.uint8), max_side=100).shape
    (75, 100, 3)
    """
    options = ReadOptions(max_side, min_side, value_range, keep_bands, read)
    try:
        return load(image, options, color=True).as_array()
    except ValueError as error:
        if not isinstance(image, str | os.PathLike):
            raise
        raise ValueError(f"Cannot read {os.fsdecode(image)}. {error}") from error
