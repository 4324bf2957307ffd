"""The Gaussian mixture vocabulary."""

from typing import Any

import numpy as np

from vbow import _compute
from vbow._bags.codebooks import Mixture
from vbow._checks import check_integer, check_real
from vbow._vocabulary.base import VocabularyLearner


class GaussianVocabulary(VocabularyLearner):
    """Learn visual words as a Gaussian mixture with diagonal covariances, for `FisherEncoder`.

    Put `DescriptorPCA` before it, since diagonal covariances assume uncorrelated values. A
    descriptor's word is its most probable component. EM starts from k-means, and no variance falls
    below 1% of the mean variance within the k-means clusters.

    Parameters
    ----------
    n_words : int, default=64
    max_descriptors : int or "auto", default="auto"
        The size of the sample, as in `VisualVocabulary`.
    max_iter : int, default=100
    tol : float, default=0.001
        EM stops when an iteration changes the mean log-likelihood by less than this.
    allow_fewer, random_state, n_jobs, verbose
        As in `VisualVocabulary`.

    Attributes
    ----------
    weights_ : array of shape (n_words,)
    means_, covariances_ : arrays of shape (n_words, n_values)
    quantization_error_ : float
        The expected squared distance from a descriptor to its word's mean.
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import GaussianVocabulary
    >>> descriptors = np.random.default_rng(0).normal(size=(10, 200, 8))
    >>> GaussianVocabulary(4, random_state=0).fit(descriptors).covariances_.shape
    (4, 8)
    """

    def __init__(
        self,
        n_words: int = 64,
        *,
        max_descriptors: int | str = "auto",
        max_iter: int = 100,
        tol: float = 1e-3,
        allow_fewer: bool = False,
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_words = n_words
        self.max_descriptors = max_descriptors
        self.max_iter = max_iter
        self.tol = tol
        self.allow_fewer = allow_fewer
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> int:
        check_integer("max_iter", self.max_iter)
        check_real("tol", self.tol)
        return self._automatic_sample_size()

    def _fit(self, sample: np.ndarray, rng: np.random.Generator, n_threads: int) -> None:
        start = _compute.seeding.seed_centres(sample, self._count_words(sample), rng)
        centres = _compute.kmeans.kmeans(sample, start, rng, n_threads)
        centres, clusters = _compute.kmeans.without_dead_words(
            sample, centres, _compute.nearest.ExhaustiveSearch, n_threads
        )
        *parameters, self.n_iter_ = _compute.em.expectation_maximization(
            sample, centres, clusters.words, self.max_iter, self.tol, n_threads
        )
        self.weights_, self.means_, self.covariances_ = (p.astype(np.float32) for p in parameters)
        self.quantization_error_ = float(self.weights_ @ self.covariances_.sum(axis=1))

    def _freeze(self) -> Mixture:
        return Mixture(self.means_, self.quantization_error_, self.weights_, self.covariances_)
