"""Blocks: the cache-sized runs of an image's descriptors that flow between the steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vbow._bags.bag import Bag
from vbow._bags.codebooks import Vocabulary
from vbow._checks import check_output_size

_BLOCK_VALUES = 2**20
_MAX_BLOCK_ROWS = 2**15


def block_length(width: int) -> int:
    """How many descriptors of `width` values make a block."""
    return max(1, min(_BLOCK_VALUES // max(width, 1), _MAX_BLOCK_ROWS))


class Places(NamedTuple):
    """Where descriptors lie. The fields are those of `Bag`."""

    positions: np.ndarray | None = None
    scales: np.ndarray | None = None
    orientations: np.ndarray | None = None


class Block(ABC):
    """Descriptors that can be counted and picked from before any is computed."""

    width: int
    image_shape: Any
    shrinkage = (1.0, 1.0)  # the original's rows and columns for each one that ImageReader left

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indices: np.ndarray) -> "Block":
        """The block of only the descriptors at ascending `indices`."""

    @abstractmethod
    def descriptors(self) -> np.ndarray:
        """Compute them: C-contiguous float32 of shape (len(self), width)."""

    @abstractmethod
    def places(self) -> Places: ...

    def words(self, vocabulary: Vocabulary) -> np.ndarray:
        """Each descriptor's word, of shape (len(self), 1)."""
        return vocabulary.search(self.descriptors())

    def positions(self, purpose: str) -> np.ndarray:
        """The positions, or an error that says what needed them."""
        positions = self.places().positions
        if positions is None:
            raise missing_positions(purpose)
        return positions


def with_shrinkage(blocks: Sequence[Block], shrinkage: tuple[float, float]) -> Sequence[Block]:
    """Note on new `blocks` how their image was resized on reading."""
    for block in blocks:
        block.shrinkage = shrinkage
    return blocks


def missing_positions(purpose: str) -> ValueError:
    return ValueError(
        f"{purpose} needs positions, and these descriptors have none. Give each image as "
        "Bag(descriptors, positions), in X or from the function of a FunctionExtractor."
    )


class Source(ABC):
    """The frozen recipe by which an item of `X` becomes descriptors."""

    @property
    def width(self) -> int | None:
        """The number of values in a descriptor, if that is known without opening an image."""
        return None

    @abstractmethod
    def blocks(self, item: Any) -> Sequence[Block]:
        """One or more blocks, which may be empty."""

    @abstractmethod
    def describe(self) -> str:
        """A few words for a repr."""


def stack_rows(parts: Iterable[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """Concatenate float32 `parts` without holding them all at once."""
    whole, start = np.empty(shape, np.float32), 0
    for part in parts:
        if part.shape == shape and part.flags.owndata:  # so never a view of the user's array
            return part
        whole[start : start + len(part)] = part
        start += len(part)
    return whole


def join_blocks(blocks: Sequence[Block], vocabulary: Vocabulary | None = None) -> Bag:
    """Compute a whole image's blocks as one bag."""
    shape = sum(map(len, blocks)), blocks[0].width
    check_output_size(shape, np.float32, "Let an encoder take the bags, or use a larger step.")
    descriptors = stack_rows((block.descriptors() for block in blocks if len(block)), shape)
    positions, scales, orientations = (
        None if parts[0] is None else np.concatenate(parts)
        for parts in zip(*(block.places() for block in blocks), strict=True)
    )
    words = None
    if vocabulary is not None:
        words = np.concatenate(
            [np.empty(0, np.int32), *(b.words(vocabulary)[:, 0] for b in blocks if len(b))]
        )
    return Bag(descriptors, positions, words, scales, orientations, blocks[0].image_shape)
