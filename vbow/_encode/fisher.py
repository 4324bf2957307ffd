"""Improved Fisher vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vbow._bags.blocks import Block
from vbow._bags.codebooks import Mixture, Vocabulary
from vbow._checks import check_real
from vbow._encode.base import Coder, Encoder
from vbow._encode.normalize import join_cells, signed_power
from vbow._encode.pyramid import Pyramid


@dataclass(frozen=True)
class FisherCoder(Coder):
    vocabulary: Mixture
    power: float
    cutoff: float
    step = "FisherEncoder"

    def pool(self, block: Block, cells: np.ndarray) -> np.ndarray:
        masses, moments, _ = self.vocabulary.search.moments(
            block.descriptors(), cells, self.pyramid.n_cells, self.cutoff
        )
        moments[:, 1] -= masses[..., np.newaxis] * self.vocabulary.variances
        return moments

    def shares(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        posteriors = self.vocabulary.search.probabilities(block.descriptors())
        return np.indices(posteriors.shape, np.int32)[1], posteriors

    def by_word(self, row: np.ndarray) -> np.ndarray:
        return super().by_word(row.reshape(self.pyramid.n_cells, 2, -1).sum(axis=1))

    @cached_property
    def _scales(self) -> np.ndarray:
        weights, variances = self.vocabulary.weights[:, np.newaxis], self.vocabulary.variances
        return np.stack([np.sqrt(weights * variances), np.sqrt(2 * weights) * variances])

    def finish(self, totals: np.ndarray) -> np.ndarray:
        return join_cells(signed_power(totals / self._scales, self.power))


class FisherEncoder(Encoder):
    """Describe how an image's descriptors depart from a `GaussianVocabulary`.

    This is the improved Fisher vector (Perronnin, Sánchez and Mensink, 2010), with VLFeat's signs
    and order. For a word of weight w, with posteriors q and z = (x - mean) / deviation,

        u = Σ q z / √w        v = Σ q (z² - 1) / √(2w).

    A cell holds every word's u, then every word's v. A row has 2 x n_cells x n_words x n_values
    float32 features and unit length. It is signed, so follow it with a linear classifier.

    Parameters
    ----------
    power : float, default=0.5
        Each feature x becomes sign(x) |x|^power, which damps repeated patterns.
    pyramid : int or sequence of (rows, cols), default=1
        As in `BowHistogram`, but every cell is scaled to the same length.
    cutoff : float, default=1e-6
        Skip posteriors under this fraction of a descriptor's greatest. 1e-3 is faster.
    n_jobs, verbose
        As in `VisualVocabulary`.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import FisherEncoder, GaussianVocabulary
    >>> descriptors = np.random.default_rng(0).normal(size=(10, 200, 8))
    >>> FisherEncoder().fit_transform(GaussianVocabulary(4).fit_transform(descriptors)).shape
    (10, 64)
    """

    _VOCABULARY = "GaussianVocabulary"

    def __init__(
        self,
        *,
        power: float = 0.5,
        pyramid: Any = 1,
        cutoff: float = 1e-6,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.power = power
        self.pyramid = pyramid
        self.cutoff = cutoff
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _coder(self, vocabulary: Vocabulary, pyramid: Pyramid) -> FisherCoder:
        if not isinstance(vocabulary, Mixture):
            raise ValueError(
                "FisherEncoder needs a GaussianVocabulary, but follows a VisualVocabulary. Replace "
                "that step, or use VladEncoder with it."
            )
        power, cutoff = check_real("power", self.power, positive=True), self.cutoff
        if check_real("cutoff", cutoff, positive=True) >= 1:
            raise ValueError(f"cutoff must be below 1; got {cutoff!r}.")
        return FisherCoder(vocabulary, pyramid, power, float(cutoff))

    def _cell_shape(self) -> tuple[int, ...]:
        return 2, self.n_words_, self.n_values_in_

    def _cell_feature_name(self, *index: int) -> str:
        moment, word, value = index
        return f"word{word}_{('mean', 'variance')[moment]}{value}"
