"""The one way that vbow compiles a function."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
import numba.extending

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
_njit: Any = partial(numba.njit, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
config: Any = numba.config  # its settings are made at run time

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_FINGERPRINT = f"{zlib.crc32(_SOURCES):08x}{'_checked' if config.BOUNDSCHECK else ''}"
del _SOURCES


def kernel(function: Callable[..., Any], nogil: bool = True) -> Callable[..., Any]:
    """Compile `function` on first use, free of the GIL, and cache it where a folder allows."""
    # Numba names a cache file after the function. It notices neither an edit to another file that
    # the function calls nor NUMBA_BOUNDSCHECK, so the name carries both.
    function.__qualname__ += f"_{_FINGERPRINT}"
    try:
        return _njit(cache=True, nogil=nogil)(function)
    except RuntimeError:  # no writable cache folder
        return _njit(nogil=nogil)(function)


def brief_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that keeps the GIL, since it ends sooner than another thread would wake."""
    return kernel(function, nogil=False)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's decorator for a function that emits LLVM IR. Callers omit the first argument."""
    return cast(Any, numba.extending.intrinsic)(definition)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper of inner loops into its callers. It must not allocate."""
    return _njit(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)
