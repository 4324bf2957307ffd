"""The k-means vocabulary."""

from typing import Any

import numpy as np
from sklearn.base import clone

from vbow import _compute
from vbow._bags.codebooks import ExactCodebook, ForestCodebook, TwoLevelCodebook, Vocabulary
from vbow._checks import check_choice, check_integer
from vbow._vocabulary.base import VocabularyLearner


class VisualVocabulary(VocabularyLearner):
    """Learn visual words with k-means, and give each descriptor its nearest word.

    Every word is the nearest to some descriptor of the sample, so none is dead or repeated.

    Parameters
    ----------
    n_words : int, default=100
    clusterer : estimator, optional
        Replaces the built-in k-means: `KMeans`, `MiniBatchKMeans` or the like. Its clone gets
        `n_words` as `n_clusters`, and a seed from `random_state` if it has none.
    algorithm : {"auto", "exact", "kd_forest", "two_level"}, default="auto"
        How the nearest word is found. "auto" is "exact" up to 8,192 words and "two_level" above.
    max_descriptors : int or "auto", default="auto"
        The size of the sample, drawn evenly across images. "auto" is 200 for each word, kept
        between 50,000 and 250,000, but at least 16 for each word.
    init : array of shape (n_words, n_values), optional
        Centres to start from, in place of k-means++.
    max_iter : int or "auto", default="auto"
        A number runs up to that many of Lloyd's iterations; 0 keeps `init` exactly as it is.
        "auto" runs up to 15 with lengthened steps, which are as good as about 25.
    n_trees, n_checks : int, default=4, 64
        For "kd_forest": the trees, and the most words compared with each descriptor.
    n_probes : int, default=16
        For "two_level": the coarse cells searched for each descriptor.
    allow_fewer : bool, default=False
        If the sample has fewer distinct descriptors than `n_words`, learn that many words. By
        default that is an error.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same words for any `n_jobs`.
    n_jobs : int, default=-1
        Threads. -1 is all cores, or this worker's share inside a parallel search.
    verbose : bool, default=False
        Show a progress bar while sampling.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_words, n_values)
    word_counts_ : array of shape (n_words,)
        How many descriptors of the sample each word is the nearest to.
    quantization_error_ : float
        The mean squared distance from a descriptor of the sample to its word.
    algorithm_ : str
        The algorithm in use.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import VisualVocabulary
    >>> descriptors = [np.array([[0.0], [0.2], [5.0]]), np.array([[5.2]])]
    >>> vocabulary = VisualVocabulary(2, init=[[1.0], [4.0]]).fit(descriptors)
    >>> vocabulary.transform(descriptors)[0].words.tolist()
    [0, 0, 1]
    """

    def __init__(
        self,
        n_words: int = 100,
        *,
        clusterer: Any = None,
        algorithm: str = "auto",
        max_descriptors: int | str = "auto",
        init: Any = None,
        max_iter: int | str = "auto",
        n_trees: int = 4,
        n_checks: int = 64,
        n_probes: int = 16,
        allow_fewer: bool = False,
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_words = n_words
        self.clusterer = clusterer
        self.algorithm = algorithm
        self.max_descriptors = max_descriptors
        self.init = init
        self.max_iter = max_iter
        self.n_trees = n_trees
        self.n_checks = n_checks
        self.n_probes = n_probes
        self.allow_fewer = allow_fewer
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> int:
        check_choice("algorithm", self.algorithm, ("auto", "exact", "kd_forest", "two_level"))
        for name in ("n_trees", "n_checks", "n_probes"):
            check_integer(name, getattr(self, name))
        if self.max_iter != "auto":
            check_integer("max_iter, if not 'auto',", self.max_iter, minimum=0)
        if self.clusterer is not None:
            if isinstance(self.clusterer, type) or not hasattr(self.clusterer, "fit"):
                raise ValueError(
                    f"clusterer must be an estimator such as KMeans(); got {self.clusterer!r}."
                )
            if self.init is not None or self.max_iter != "auto":
                raise ValueError("With a clusterer, set init and max_iter on the clusterer itself.")
        return self._automatic_sample_size()

    def _fit(self, sample: np.ndarray, rng: np.random.Generator, n_threads: int) -> None:
        keeps_init = self.init is not None and self.max_iter == 0
        n_words = int(self.n_words) if keeps_init else self._count_words(sample)
        centres = self._cluster(sample, n_words, rng, n_threads)

        algorithm = self.algorithm
        if algorithm == "auto":
            algorithm = "exact" if len(centres) <= _compute.kmeans.MAX_EXACT_WORDS else "two_level"
        arrays: dict[str, Any]
        if algorithm == "two_level":
            cells, basis = _compute.kmeans.plan_two_levels(centres, rng, n_threads)
            arrays = {"cells": cells, "basis": basis}
        else:  # a forest is grown last, once the words have stopped moving
            arrays = {"basis": _compute.screened.choose_basis(centres, sample)}

        def make_search(centres: np.ndarray) -> Any:
            return self._codebook(centres, 0.0, arrays).search

        if keeps_init:
            words, distances = _compute.kmeans.partition(
                sample, centres, make_search(centres), n_threads
            )
        else:
            centres, (words, distances) = _compute.kmeans.without_dead_words(
                sample, centres, make_search, n_threads
            )
        if algorithm == "kd_forest":
            splits, cuts = _compute.kd_forest.build_forest(centres, self.n_trees, rng)
            arrays = {"splits": splits, "cuts": cuts}

        self.cluster_centers_, self.algorithm_, self._search_arrays = centres, algorithm, arrays
        self.word_counts_ = np.bincount(words, minlength=len(centres))
        self.quantization_error_ = float(distances.mean(dtype=np.float64))

    def _cluster(
        self, sample: np.ndarray, n_words: int, rng: np.random.Generator, n_threads: int
    ) -> np.ndarray:
        if self.clusterer is not None:
            return self._run_clusterer(sample, n_words, rng)
        if self.init is None:
            start = _compute.seeding.seed_centres(sample, n_words, rng)
        else:
            start = np.array(self.init, np.float32, order="C")
            if start.shape != (n_words, sample.shape[1]) or not np.isfinite(start).all():
                raise ValueError(
                    "init must be finite and of shape (n_words, n_values) = "
                    f"{(n_words, sample.shape[1])}; got shape {start.shape}."
                )
        n_iterations = None if self.max_iter == "auto" else int(self.max_iter)
        return _compute.kmeans.kmeans(
            sample, start, rng, n_threads, self.algorithm == "exact", n_iterations
        )

    def _run_clusterer(
        self, sample: np.ndarray, n_words: int, rng: np.random.Generator
    ) -> np.ndarray:
        clusterer = clone(self.clusterer)
        given = clusterer.get_params()
        settings = {name: n_words for name in ("n_clusters", "n_components") if name in given}
        if given.get("random_state", 0) is None:
            settings["random_state"] = int(rng.integers(2**31 - 1))
        clusterer.set_params(**settings)
        if hasattr(clusterer.fit(sample), "cluster_centers_"):
            return np.array(clusterer.cluster_centers_, np.float32, order="C")
        labels = clusterer.labels_ if hasattr(clusterer, "labels_") else clusterer.predict(sample)
        clusters = np.unique(labels[labels >= 0])
        if not len(clusters):
            raise ValueError(f"{clusterer!r} found no clusters, so there are no words.")
        return np.stack([sample[labels == cluster].mean(axis=0) for cluster in clusters])

    def _freeze(self) -> Vocabulary:
        centres = self.cluster_centers_
        if centres.dtype != np.float32 or len(centres) != len(self.word_counts_):
            raise ValueError(
                "cluster_centers_ was replaced after fit. To use centres of your own, fit "
                "VisualVocabulary(len(centres), init=centres, max_iter=0)."
            )
        return self._codebook(centres, self.quantization_error_, self._search_arrays)

    def _codebook(self, centres: np.ndarray, error: float, arrays: dict[str, Any]) -> Vocabulary:
        """The kind of vocabulary that searches with `arrays`."""
        if "splits" in arrays:
            n_checks = check_integer("n_checks", self.n_checks)
            return ForestCodebook(centres, error, **arrays, n_checks=n_checks)
        if "cells" in arrays:
            n_probes = check_integer("n_probes", self.n_probes)
            return TwoLevelCodebook(centres, error, **arrays, n_probes=n_probes)
        return ExactCodebook(centres, error, **arrays)
