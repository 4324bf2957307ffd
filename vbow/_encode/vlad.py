"""Vectors of locally aggregated descriptors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vbow import _compute
from vbow._bags.blocks import Block
from vbow._bags.codebooks import Vocabulary
from vbow._checks import check_flag, check_real
from vbow._encode.base import Coder, Encoder
from vbow._encode.normalize import join_cells, signed_power, unit_length
from vbow._encode.pyramid import Pyramid


@dataclass(frozen=True)
class VladCoder(Coder):
    power: float
    intra_norm: bool
    step = "VladEncoder"

    def pool(self, block: Block, cells: np.ndarray) -> np.ndarray:
        x, centres = block.descriptors(), self.vocabulary.centres
        totals = np.zeros((self.pyramid.n_cells, *centres.shape), np.float32)
        _compute.pooling.add_residuals(x, centres, self.vocabulary.search(x), cells, totals)
        return totals

    def finish(self, totals: np.ndarray) -> np.ndarray:
        totals = signed_power(totals, self.power)
        return join_cells(unit_length(totals) if self.intra_norm else totals)


class VladEncoder(Encoder):
    """For each word, add up how its descriptors differ from it (Jégou et al., 2010).

    A row has n_cells x n_words x n_values float32 features and unit length. It is signed, so follow
    it with a linear classifier.

    Parameters
    ----------
    power : float, default=0.5
        Each sum x becomes sign(x) |x|^power, which damps repeated patterns.
    intra_norm : bool, default=True
        Then scale each word's part to unit length (Arandjelović and Zisserman, 2013).
    pyramid : int or sequence of (rows, cols), default=1
        As in `BowHistogram`, but every cell is scaled to the same length.
    n_jobs, verbose
        As in `VisualVocabulary`.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import VisualVocabulary, VladEncoder
    >>> descriptors = np.random.default_rng(0).normal(size=(10, 200, 8))
    >>> VladEncoder().fit_transform(VisualVocabulary(4).fit_transform(descriptors)).shape
    (10, 32)
    """

    def __init__(
        self,
        *,
        power: float = 0.5,
        intra_norm: bool = True,
        pyramid: Any = 1,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.power = power
        self.intra_norm = intra_norm
        self.pyramid = pyramid
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _coder(self, vocabulary: Vocabulary, pyramid: Pyramid) -> VladCoder:
        power = check_real("power", self.power, positive=True)
        return VladCoder(vocabulary, pyramid, power, check_flag("intra_norm", self.intra_norm))

    def _cell_shape(self) -> tuple[int, ...]:
        return self.n_words_, self.n_values_in_

    def _cell_feature_name(self, *index: int) -> str:
        return "word{}_value{}".format(*index)
