"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_REORDER = {"contract", "reassoc", "nsz"}


def _compiler(**options: Any) -> Callable[[Function], Function]:
    # No kernel allocates, so none pays for reference counts.
    decorator = numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)
    return cast(Callable[[Function], Function], decorator)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return _compiler(cache=True, nogil=True)(function)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose long loops matter more than the order of its arithmetic."""
    return _compiler(cache=True, nogil=True, fastmath=_REORDER)(function)


def finite_kernel(function: Function) -> Function:
    """A `vector_kernel` that may also assume finite numbers, which vectorises max and min."""
    return _compiler(cache=True, nogil=True, fastmath=True)(function)
