"""k-means (Lloyd, 1982) on the nearest-word searches."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from vbow._compute.jit import kernel
from vbow._compute.nearest import ExhaustiveSearch, Search, distances_to_words
from vbow._compute.products import projector
from vbow._compute.screened import choose_basis, exact_search
from vbow._compute.threads import spans, thread_map, threads_for
from vbow._compute.two_level import TwoLevelSearch, choose_reduction
from vbow._compute.vectors import LANES

SearchFactory = Callable[[np.ndarray], Search]

MAX_EXACT_WORDS = 8192
_TRAINING_PROBES = 12
_ROWS_PER_TASK = 8192
# Lloyd's steps are short and keep their direction, so 15 longer ones do the work of about 25.
_ITERATIONS = 15
_OVERSHOOT = 1.8
_SETTLED = 0.02


class Partition(NamedTuple):
    """The word of each row of a sample, and its squared distance to that word."""

    words: np.ndarray
    distances: np.ndarray


def assign(sample: np.ndarray, search: Search, n_threads: int) -> np.ndarray:
    """The word of each row of `sample`, of shape (n, 1)."""
    n_tasks = -(-len(sample) // _ROWS_PER_TASK)
    size = max(-(-len(sample) // (n_tasks + n_tasks % 2)), 1024)
    tasks = [sample[rows] for rows in spans(len(sample), size)]
    return np.concatenate(list(thread_map(search, tasks, n_threads)))


def partition(sample: np.ndarray, centres: np.ndarray, search: Search, n_threads: int) -> Partition:
    words = assign(sample, search, n_threads)
    return Partition(words[:, 0], distances_to_words(sample, centres, words)[:, 0])


@kernel
def sum_by_word(sample: np.ndarray, words: np.ndarray, n_words: int) -> np.ndarray:
    """The sum of each word's rows, in float64."""
    sums = np.zeros((n_words, sample.shape[1]))
    for i in range(len(sample)):
        total, row = sums[words[i]], sample[i]
        for dim in range(len(row)):
            total[dim] += row[dim]
    return sums


def _revive(
    centres: np.ndarray, dead: np.ndarray, sample: np.ndarray, distances: np.ndarray
) -> int:
    """Move `dead` words onto the worst-served rows, in place. Return how many could be moved."""
    values, rows = np.unique(distances, return_index=True)  # copies of a row share a distance
    rows = rows[values > 0][::-1][: len(dead)]
    centres[dead[: len(rows)]] = sample[rows]
    return len(rows)


def lloyd(
    sample: np.ndarray,
    centres: np.ndarray,
    n_iterations: int,
    make_search: SearchFactory,
    n_threads: int,
    overshoot: float = 1.0,
    settled: float = 0.0,
) -> np.ndarray:
    """Move each centre to the mean of its rows, until no more than `settled` of them change word.

    All steps but the last go `overshoot` times as far.
    """
    previous = np.full(len(sample), -1)
    n_threads = threads_for(sample.size * len(centres), n_threads)
    for remaining in reversed(range(n_iterations)):
        words = assign(sample, make_search(centres), n_threads)
        counts = np.bincount(words[:, 0], minlength=len(centres))
        sums = sum_by_word(sample, words[:, 0], len(centres))
        means = np.divide(sums, np.maximum(counts, 1)[:, np.newaxis], out=sums).astype(np.float32)
        if len(dead := np.flatnonzero(counts == 0)):
            means[dead] = centres[dead]
            _revive(means, dead, sample, distances_to_words(sample, centres, words)[:, 0])
        elif np.count_nonzero(words[:, 0] != previous) <= settled * len(sample):
            return means
        elif remaining and overshoot != 1:
            means += np.float32(overshoot - 1) * (means - centres)
        centres, previous = means, words[:, 0]
    return centres


def plan_two_levels(
    centres: np.ndarray, rng: np.random.Generator, n_threads: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The `cells` and the `basis` of a `TwoLevelSearch` over `centres`."""
    basis = choose_reduction(centres)
    points = projector(basis)(centres)
    n_cells = max(1, min(round(2 * len(centres) ** 0.5), len(centres) // LANES))
    start = points[rng.choice(len(points), n_cells, replace=False)]
    cells = lloyd(points, start, 6, ExhaustiveSearch, n_threads, _OVERSHOOT)
    return cells, basis


def kmeans(
    sample: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
    n_threads: int,
    exact: bool = False,
    n_plain_iterations: int | None = None,
) -> np.ndarray:
    """Refine the centres `start`. Unless `exact`, many words are searched approximately."""
    if n_plain_iterations == 0:
        return start
    make_search: SearchFactory
    if exact or len(start) <= MAX_EXACT_WORDS:
        make_search = partial(exact_search, basis=choose_basis(start, sample))
    else:
        cells, basis = plan_two_levels(start, rng, n_threads)
        make_search = partial(TwoLevelSearch, cells=cells, basis=basis, n_probes=_TRAINING_PROBES)
    if n_plain_iterations:
        return lloyd(sample, start, n_plain_iterations, make_search, n_threads)
    return lloyd(sample, start, _ITERATIONS, make_search, n_threads, _OVERSHOOT, _SETTLED)


def without_dead_words(
    sample: np.ndarray, centres: np.ndarray, make_search: SearchFactory, n_threads: int
) -> tuple[np.ndarray, Partition]:
    """Replace the words that no row is nearest to, which includes the second of two equal words."""
    centres = centres.copy()
    fewest_dead, setbacks = len(centres), 0
    while True:
        result = partition(sample, centres, make_search(centres), n_threads)
        dead = np.flatnonzero(np.bincount(result.words, minlength=len(centres)) == 0)
        if not len(dead):
            return centres, result
        fewest_dead, setbacks = min(fewest_dead, len(dead)), setbacks + (len(dead) >= fewest_dead)
        if setbacks > 10 or not _revive(centres, dead, sample, result.distances):
            raise ValueError(
                f"Cannot learn {len(centres)} words from only {len(centres) - fewest_dead} "
                f"distinct descriptors (of {len(sample)}). Lower n_words, or give more images."
            )
