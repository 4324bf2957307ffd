"""SIFT descriptors on a regular grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vbow import _compute
from vbow._checks import check_flag, check_integer
from vbow._extract.base import Extractor
from vbow._extract.grid import GridSource, check_scales
from vbow._images.options import ReadOptions


@dataclass(frozen=True)
class DenseSiftSource(GridSource):
    root: bool

    def channel_width(self) -> int:
        return _compute.dense_sift.WIDTH

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        planes = pixels.transpose(2, 0, 1)
        if self.n_channels == 3:  # opponent colours (van de Sande, Gevers and Snoek, 2010)
            red, green, blue = planes
            intensity = (red + green + blue) / 3
            return np.stack([intensity, (red - green) / 2**0.5, (red + green - 2 * blue) / 6**0.5])
        return np.ascontiguousarray(planes)

    def compute(self, pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return _compute.dense_sift.describe(pixels, corners, self.size, self.root)

    def centre(self) -> float:
        return sum(_compute.dense_sift.cell_centres(self.size)) / 4

    def margin(self) -> int:
        first, *_, last = _compute.dense_sift.cell_centres(self.size)
        return int(_compute.dense_sift.reach(self.size) + 1 - min(first, self.size - 1 - last))

    def describe(self) -> str:
        return f"dense {'Root' if self.root else ''}SIFT of {self.size}x{self.size} patches"


class DenseSiftExtractor(Extractor):
    """Describe patches on a grid by their gradient orientations (Lowe, 2004).

    A descriptor has 4 x 4 cells of 8 orientations, in VLFeat's order, and unit length. A flat
    patch gives zeros.

    Parameters
    ----------
    patch_size : int, default=16
        The side of a patch, in pixels; at least 4. A cell is a quarter of it.
    step : int, default=4
        The distance between neighbouring patches.
    scales : sequence of float, default=(1.0,)
        Describe the image resized by each factor. Positions stay in the input's pixels.
    root : bool, default=True
        Return RootSIFT (Arandjelović and Zisserman, 2012): the square root of the descriptor
        scaled to sum to 1.
    color : bool, default=False
        Describe the intensity, red-green and yellow-blue channels side by side, in 384 values.
        After ``ImageReader(keep_bands=True)``, describe each band as it is.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import DenseSiftExtractor
    >>> DenseSiftExtractor(step=8).transform([np.eye(32)])[0].descriptors.shape
    (9, 128)
    """

    def __init__(
        self,
        patch_size: int = 16,
        *,
        step: int = 4,
        scales: Sequence[float] = (1.0,),
        root: bool = True,
        color: bool = False,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.scales = scales
        self.root = root
        self.color = color

    def _source(self, options: ReadOptions) -> DenseSiftSource:
        return DenseSiftSource(
            options,
            check_flag("color", self.color),
            check_integer("patch_size", self.patch_size, minimum=4),
            check_integer("step", self.step),
            check_scales(self.scales),
            check_flag("root", self.root),
        )
