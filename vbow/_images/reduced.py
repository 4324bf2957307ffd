"""Spare the later steps of a pipeline from decoding the same large photo again."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vbow._lazy import file_stamp

MAX_BYTES = 256 * 2**20  # about 450 phone photos at the presets' size

Samples = tuple[np.ndarray, tuple[int, int]]  # with the image's full height and width


class ReducedPhotos:
    """Files that were decoded at reduced size, which are slow to decode and small to keep.

    Every step goes through the images in the same order, so the first to come stay.
    """

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Any, Samples]] = {}
        self._n_bytes = 0

    def get(self, path: str, decode: Callable[[], Samples]) -> Samples:
        """The result of `decode`, or an earlier one if the file has not changed since."""
        if (kept := self._kept.get(path)) and kept[0] == file_stamp(path):
            return kept[1]
        samples, full_shape = decoded = decode()
        if samples.shape[:2] != full_shape and self._n_bytes + samples.nbytes <= MAX_BYTES:
            self._n_bytes += samples.nbytes
            self._kept[path] = file_stamp(path), decoded
        return decoded

    def __reduce__(self) -> tuple[Any, ...]:  # pixels belong in no cache key or task
        return type(self), ()
