"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_REORDER = {"contract", "reassoc", "nsz"}


def _compiled(function: Function, **options: Any) -> Function:
    # No kernel allocates, so none pays for reference counts.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


def _cached(function: Function, **options: Any) -> Function:
    try:
        return _compiled(function, nogil=True, cache=True, **options)
    except RuntimeError:  # Numba found no folder that it may write to
        return _compiled(function, nogil=True, **options)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return _cached(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose long loops matter more than the order of its arithmetic."""
    return _cached(function, fastmath=_REORDER)


def finite_kernel(function: Function) -> Function:
    """A `vector_kernel` that may also assume finite numbers, which vectorises max and min."""
    return _cached(function, fastmath=True)


def kernel_part(function: Function) -> Function:
    """A `kernel` that only other kernels may call, and so is quicker to compile."""
    return _compiled(function, no_cpython_wrapper=True, fastmath=False)


def vector_part(function: Function) -> Function:
    """The same for a `vector_kernel`."""
    return _compiled(function, no_cpython_wrapper=True, fastmath=_REORDER)
