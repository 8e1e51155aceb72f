"""exp for kernels. The C library's own cannot be vectorised."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

# Arguments are clipped to this, short of the slow subnormal numbers, by bits per float.
EXP_LIMIT = {32: 50.0, 64: 300.0}


@cache
def _series(bits: int) -> list[float]:
    """A polynomial for 2^x on [-1/2, 1/2], highest power first."""
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, 5 if bits == 32 else 11, domain=[-0.5, 0.5])
    return [float(term) for term in fit.convert(kind=np.polynomial.Polynomial).coef[::-1]]


def _emit(builder: Any, x: Any, clip: bool) -> Any:
    count = getattr(x.type, "count", 0)
    bits = 32 if (x.type.element if count else x.type) == ir.FloatType() else 64
    integer = ir.VectorType(ir.IntType(bits), count) if count else ir.IntType(bits)
    # Numba lets an operation with no flag of its own be reordered, which would undo the rounding.
    facts, fused = np.finfo(f"f{bits // 8}"), {"flags": ["contract"]}

    def constant(value: float, kind: Any = x.type) -> Any:
        return kind([value] * count if count else value)

    for symbol, limit in (("<", -EXP_LIMIT[bits]), (">", EXP_LIMIT[bits])) if clip else ():
        x = builder.select(builder.fcmp_ordered(symbol, x, constant(limit)), constant(limit), x)
    x = builder.fmul(x, constant(1 / math.log(2)), **fused)
    # Adding this rounds to an integer, and leaves its biased exponent in the low bits.
    rounder = constant(1.5 * 2.0**facts.nmant + facts.maxexp - 1)
    rounded = builder.fadd(x, rounder, **fused)
    fraction = builder.fsub(x, builder.fsub(rounded, rounder, **fused), **fused)
    power, *terms = map(constant, _series(bits))
    for term in terms:
        power = builder.fadd(builder.fmul(power, fraction, **fused), term, **fused)
    exponent = builder.shl(builder.bitcast(rounded, integer), constant(facts.nmant, integer))
    return builder.fmul(power, builder.bitcast(exponent, x.type), **fused)


def _exponential(*, clip: bool) -> Callable[[Any], Any]:
    def exp(_: Any, x: Any) -> Any:
        return x(x), lambda _, builder, __, values: _emit(builder, values[0], clip)

    return intrinsic(exp)  # type: ignore[no-any-return]


# Both take a number or `Lanes`, and answer in its precision.
exp = _exponential(clip=True)
unclipped_exp = _exponential(clip=False)
