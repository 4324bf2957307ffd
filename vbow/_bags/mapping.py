"""Run a function over the blocks of every image, in parallel."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from vbow._bags.sequence import Bags
from vbow._compute.threads import checkpoint, spans
from vbow._lazy import count_of
from vbow._parallel import count_processes, count_threads, run_tasks

_QUICK = 2e-4  # seconds for an image, most of which are then Python's
_THREAD_BATCH = 16
_PROCESS_BATCH = 128  # a batch carries the vocabulary with it


def map_images(
    step: BaseEstimator,
    function: Callable[..., Any],
    bags: Bags,
    arguments: Sequence[Any] | None = None,
) -> Iterator[Any]:
    """Yield `function(blocks, n_threads, arguments[i])` for each image i, in order.

    `step` gives `n_jobs` and `verbose`. `n_threads` is above 1 where there are cores to spare.
    """
    results = _map_images(function, bags, arguments or [None] * len(bags), step.n_jobs)
    if not step.verbose:
        return results
    with warnings.catch_warnings():  # a notebook without ipywidgets gets a text bar
        warnings.filterwarnings("ignore", "IProgress not found")
        from tqdm.auto import tqdm
    return iter(tqdm(results, type(step).__name__, len(bags), unit="image"))


def _map_images(
    function: Callable[..., Any], bags: Bags, arguments: Sequence[Any], n_jobs: int | None
) -> Iterator[Any]:
    n_processes = count_processes(n_jobs)
    n_workers = n_processes or count_threads(n_jobs)
    n_threads = 1 if n_processes else max(1, n_workers // max(len(bags), 1))
    done, start = 0, perf_counter()
    if not n_processes and len(bags) >= 50 * n_workers:
        # Threads would spend tiny images waiting for the GIL, so stay on this one while they last.
        while done < len(bags) and perf_counter() - start < _QUICK * (done + 10):
            yield _map_image(function, bags, done, 1, arguments[done])
            done += 1
    positions, arguments = np.arange(done, len(bags)), arguments[done:]
    size = min(-(-len(bags) // (8 * n_workers)), _PROCESS_BATCH if n_processes else _THREAD_BATCH)
    tasks = [
        (function, bags[positions[rows]], n_threads, arguments[rows])
        for rows in spans(len(positions), max(size, 1))
    ]
    for batch in run_tasks(_map_batch, tasks, n_jobs):
        yield from batch


def _map_batch(
    function: Callable[..., Any], bags: Bags, n_threads: int, arguments: Sequence[Any]
) -> list[Any]:
    return [_map_image(function, bags, i, n_threads, each) for i, each in enumerate(arguments)]


def _map_image(
    function: Callable[..., Any], bags: Bags, position: int, n_threads: int, argument: Any
) -> Any:
    checkpoint()
    with bags.items.naming_errors(position):
        return function(bags._blocks(position), n_threads, argument)


def warn_of_empty_images(bags: Bags, positions: list[int], outcome: str) -> None:
    """One warning for all the images that had no descriptors."""
    if positions:
        names = ", ".join(bags.items.name(position) for position in positions[:5])
        warnings.warn(
            f"No descriptors in {count_of(len(positions), 'image')} of {len(bags)}: {names}"
            f"{', ...' if len(positions) > 5 else ''}. Such an image is blank, masked or smaller "
            f"than a patch, and {outcome}.",
            stacklevel=3,
        )
