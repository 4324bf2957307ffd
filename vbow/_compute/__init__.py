"""Arrays in, arrays out: Numba kernels and threads. Nothing here knows of estimators.

Other packages write `_compute.module.name`. That loads the module on first use, which keeps Numba,
a quarter of the time to import, out of `import vbow`.
"""

from importlib import import_module
from importlib.util import find_spec
from threading import RLock
from typing import TYPE_CHECKING

_import_lock = RLock()  # Numba's circular imports are not safe from two threads at once

if TYPE_CHECKING:
    from vbow._compute import (  # noqa: F401
        dense_sift,
        directions,
        em,
        grid,
        histogram_kernels,
        kd_forest,
        kmeans,
        matching,
        mixture,
        nearest,
        patches,
        pooling,
        postings,
        products,
        resample,
        scans,
        screened,
        seeding,
        signatures,
        sliding,
        two_level,
        weighting,
    )
else:

    def __getattr__(name: str) -> object:
        if not find_spec(f"{__name__}.{name}"):
            raise AttributeError(name)
        with _import_lock:
            return import_module(f"{__name__}.{name}")
