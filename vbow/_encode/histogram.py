"""Histograms of visual words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vbow import _compute
from vbow._bags.blocks import Block
from vbow._bags.codebooks import Vocabulary
from vbow._checks import check_choice, check_flag, check_integer
from vbow._encode.base import Coder, Encoder
from vbow._encode.normalize import divide, signed_power, unit_length
from vbow._encode.pyramid import Pyramid

_SHARPNESS = 2  # for unit-length SIFT this is about the β = 10 of Liu, Wang and Liu (2011)
_NORMS: dict[str | None, Callable[[np.ndarray], np.ndarray]] = {
    None: lambda row: row,
    "l1": lambda row: divide(row, np.abs(row).sum()),
    "l2": unit_length,
    "max": lambda row: divide(row, np.abs(row).max()),
    "hellinger": lambda row: unit_length(signed_power(row, 0.5)),
}


@dataclass(frozen=True)
class HistogramCoder(Coder):
    assignment: str
    n_neighbors: int
    pooling: str
    norm: str | None
    step = "BowHistogram"

    @property
    def dtype(self) -> Any:
        return np.float32 if self.norm else np.float64  # float32 counts exactly only to 16 million

    def shares(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        if self.assignment == "hard":
            return super().shares(block)
        x, centres = block.descriptors(), self.vocabulary.centres
        words = self.vocabulary.search(x, min(self.n_neighbors, len(centres)))
        if self.assignment == "llc":
            return words, _compute.pooling.llc_weights(x, centres, words)
        return words, _compute.pooling.soft_weights(
            x, centres, words, _SHARPNESS / max(self.vocabulary.error, 1e-30)
        )

    def pool(self, block: Block, cells: np.ndarray) -> np.ndarray:
        totals = np.zeros((self.pyramid.n_cells, len(self.vocabulary.centres)))
        _compute.pooling.pool_weights(*self.shares(block), cells, self.pooling == "max", totals)
        return totals

    def merge(self, totals: np.ndarray, more: np.ndarray) -> None:
        (np.maximum if self.pooling == "max" else np.add)(totals, more, out=totals)

    def finish(self, totals: np.ndarray) -> np.ndarray:
        if self.pyramid.n_cells > 1:
            totals = totals * self.pyramid.cell_weights()[:, np.newaxis]
        return _NORMS[self.norm](totals.ravel())


class BowHistogram(Encoder):
    """Count each image's visual words.

    Parameters
    ----------
    assignment : {"hard", "soft", "llc"}, default="hard"
        "hard" gives a descriptor's one vote to its nearest word. "soft" shares it among the
        `n_neighbors` nearest, in proportion to exp(-2 distance² / the vocabulary's
        `quantization_error_`). "llc" shares it by the weights that best rebuild the descriptor
        from those words (Wang et al., 2010), which can be negative.
    n_neighbors : int, default=5
    pooling : {"sum", "max"}, default="sum"
        Add a word's votes, or keep the largest (and at least 0).
    pyramid : int or sequence of (rows, cols), default=1
        A number of levels gives grids of 1 x 1, 2 x 2, 4 x 4 and so on, with Lazebnik's weights:
        1/4, 1/4 and 1/2 for three. Grids such as ``[(1, 1), (3, 1)]`` are not weighted.
    norm : {"l1", "l2", "max", "hellinger"}, optional
        Applied to the whole row. "hellinger" is the square root of "l1". By default rows are raw
        counts in float64; normalised rows are float32.
    sparse_output : bool, default=False
        Return a CSR matrix, which suits large vocabularies.
    n_jobs, verbose
        As in `VisualVocabulary`.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import BowHistogram, VisualVocabulary
    >>> descriptors = [np.array([[0.0], [0.2], [5.0]]), np.array([[5.2]])]
    >>> words = VisualVocabulary(2, init=[[1.0], [4.0]]).fit_transform(descriptors)
    >>> BowHistogram().fit_transform(words).tolist()
    [[2.0, 1.0], [0.0, 1.0]]
    """

    def __init__(
        self,
        *,
        assignment: str = "hard",
        n_neighbors: int = 5,
        pooling: str = "sum",
        pyramid: Any = 1,
        norm: str | None = None,
        sparse_output: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.assignment = assignment
        self.n_neighbors = n_neighbors
        self.pooling = pooling
        self.pyramid = pyramid
        self.norm = norm
        self.sparse_output = sparse_output
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _coder(self, vocabulary: Vocabulary, pyramid: Pyramid) -> HistogramCoder:
        check_flag("sparse_output", self.sparse_output)
        return HistogramCoder(
            vocabulary,
            pyramid,
            check_choice("assignment", self.assignment, ("hard", "soft", "llc")),
            check_integer("n_neighbors", self.n_neighbors),
            check_choice("pooling", self.pooling, ("sum", "max")),
            check_choice("norm", self.norm, _NORMS),
        )

    def _is_sparse(self) -> bool:
        return self.sparse_output

    def _cell_shape(self) -> tuple[int, ...]:
        return (self.n_words_,)

    def _cell_feature_name(self, *index: int) -> str:
        return "word{}".format(*index)
