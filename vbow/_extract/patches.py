"""Raw pixel patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vbow import _compute
from vbow._bags.codebooks import ExactCodebook, Vocabulary
from vbow._checks import check_flag, check_integer
from vbow._extract.base import Extractor
from vbow._extract.grid import GridBlock, GridSource, check_scales
from vbow._images.options import ReadOptions


@dataclass(frozen=True)
class PatchSource(GridSource):
    standardize: bool

    def channel_width(self) -> int:
        return self.size**2

    def compute(self, pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
        patches = _compute.patches.cut_patches(pixels, corners, self.size)
        if self.standardize:
            _compute.patches.standardize_rows(patches)
        return patches

    @property
    def slides(self) -> bool:
        """Whether words can be found with few of the patches cut out."""
        return self.step <= 2 and self.n_channels == 1 and not self.standardize

    def block_length(self, width: int) -> int:
        return super().block_length(width // 4 if self.slides else width)

    def shortcut(self, block: GridBlock, vocabulary: Vocabulary) -> np.ndarray | None:
        if not (
            self.slides
            and block.chosen is None
            and len(block)
            and isinstance(vocabulary, ExactCodebook)
            and _compute.sliding.SlidingSearch.suits(
                len(vocabulary.centres), self.step, len(block.cols)
            )
        ):
            return None
        words = vocabulary.sliding_search(block.pixels, block.rows, block.cols)
        if len(unsettled := (words[:, 0] == _compute.sliding.UNSETTLED).nonzero()[0]):
            words[unsettled] = block.take(unsettled).words(vocabulary)
        return words

    def describe(self) -> str:
        return f"{self.size}x{self.size} patches"


class PatchExtractor(Extractor):
    """Cut images into square patches of pixels.

    Unlike scikit-learn's class of the same name, it keeps one item for each image, and computes
    nothing until a later step asks.

    Parameters
    ----------
    patch_size : int, default=11
        The side of a patch, in pixels.
    step : int, default=1
        The distance between neighbouring patches.
    scales : sequence of float, default=(1.0,)
        Take patches from the image resized by each factor. Positions stay in the input's pixels.
    standardize : bool, default=False
        Subtract each patch's mean and divide by its standard deviation, or by 0.01 if that is
        larger. Words then describe shape and not brightness, which usually classifies better.
    color : bool, default=False
        Keep the channels. A descriptor reshapes to (patch_size, patch_size, n_channels).

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import PatchExtractor
    >>> bag = PatchExtractor(3, step=2).transform([np.eye(5)])[0]
    >>> bag.descriptors.shape, bag.positions.tolist()
    ((4, 9), [[1.0, 1.0], [1.0, 3.0], [3.0, 1.0], [3.0, 3.0]])
    """

    def __init__(
        self,
        patch_size: int = 11,
        *,
        step: int = 1,
        scales: Sequence[float] = (1.0,),
        standardize: bool = False,
        color: bool = False,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.scales = scales
        self.standardize = standardize
        self.color = color

    def _source(self, options: ReadOptions) -> PatchSource:
        return PatchSource(
            options,
            check_flag("color", self.color),
            check_integer("patch_size", self.patch_size),
            check_integer("step", self.step),
            check_scales(self.scales),
            check_flag("standardize", self.standardize),
        )
