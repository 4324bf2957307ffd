"""Fitted vocabularies as frozen plain values, which bags carry to the encoder."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from vbow import _compute


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words, with the mean squared distance from a training descriptor to its word."""

    centres: np.ndarray
    error: float

    @cached_property
    def search(self) -> _compute.nearest.Search:
        """Maps descriptors (n, d) and a number k to their k best words, (n, k)."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:  # without what the cached properties have built
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


@dataclass(frozen=True, eq=False)
class ExactCodebook(Vocabulary):
    basis: np.ndarray | None

    @cached_property
    def search(self) -> _compute.nearest.Search:
        return _compute.screened.exact_search(self.centres, self.basis)

    @cached_property
    def sliding_search(self) -> _compute.sliding.SlidingSearch:
        """For words that are square grey patches."""
        return _compute.sliding.SlidingSearch(self.centres, round(self.centres.shape[1] ** 0.5))


@dataclass(frozen=True, eq=False)
class ForestCodebook(Vocabulary):
    splits: np.ndarray
    cuts: np.ndarray
    n_checks: int

    @cached_property
    def search(self) -> _compute.nearest.Search:
        return _compute.kd_forest.ForestSearch(self.centres, self.splits, self.cuts, self.n_checks)


@dataclass(frozen=True, eq=False)
class TwoLevelCodebook(Vocabulary):
    cells: np.ndarray
    basis: np.ndarray | None
    n_probes: int

    @cached_property
    def search(self) -> _compute.nearest.Search:
        return _compute.two_level.TwoLevelSearch(
            self.centres, self.cells, self.basis, self.n_probes
        )


@dataclass(frozen=True, eq=False)
class Mixture(Vocabulary):
    """A Gaussian mixture. Its centres are the means, and the best word is the most probable."""

    weights: np.ndarray
    variances: np.ndarray

    @cached_property
    def search(self) -> _compute.mixture.Posteriors:
        return _compute.mixture.Posteriors(self.weights, self.centres, self.variances)
