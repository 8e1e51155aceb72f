"""Kernels that work on lanes, against NumPy."""

import numba
import numpy as np
import pytest

from pnml._solvers.exponential import EXP_LIMIT, exp
from pnml._solvers.lane_algebra import PANEL, multiply, panels
from pnml._solvers.lanes import any_lane, empty_lines, lines, repeated, sqrt, where

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def random_lines(length, dtype):
    table = empty_lines(length, dtype)
    table[:] = np.random.default_rng(0).standard_normal(table.shape)
    return table


def formulas(x, y, where, sqrt, max, min):
    chosen = where((x < y) & ~(x <= -1) | (y > 1), x, 2), where((x >= 0) | (x == y), -1, y)
    return (1 - x) * y / 3 + x, sqrt(abs(-x)), max(x, y) - min(x, 0.5), chosen[0], chosen[1]


def test_arithmetic_is_numpys(dtype):
    compiled = numba.njit(formulas)

    @numba.njit
    def run(table):
        line = lines(table)
        found = compiled(line[0], line[1], where, sqrt, max, min)
        for place in range(len(found)):
            (line + 2)[place] = found[place]
        return any_lane(line[0] > 0), any_lane(line[0] > 99)

    table = random_lines(7, dtype)
    assert run(table) == (True, False)
    expected = formulas(*table[:2], np.where, np.sqrt, np.maximum, np.minimum)
    np.testing.assert_allclose(table[2:], expected, atol=8 * np.finfo(dtype).eps, rtol=0)


def test_exp_is_precise_and_clips_even_where_sums_may_be_reordered(dtype):
    @numba.njit(fastmath=True)
    def run(table):
        for place in range(len(table)):
            lines(table)[place] = exp(lines(table)[place])

    limit, table = EXP_LIMIT[np.finfo(dtype).bits], empty_lines(100, dtype)
    table.flat = np.linspace(-2 * limit, 2 * limit, table.size)
    arguments = table.astype(float).clip(-limit, limit)
    run(table)
    errors = np.abs(table / np.exp(arguments) - 1) / (1 + np.abs(arguments))
    assert errors.max() < 50 * np.finfo(dtype).eps


def test_the_product_is_numpys(dtype):
    @numba.njit
    def run(matrix, height, vectors, out):
        multiply(repeated(matrix), height, matrix.shape[1], lines(vectors), 2, lines(out))

    for height in 1, PANEL, 2 * PANEL + 1:
        matrix, vectors = np.random.default_rng(1).random((height, 5)), random_lines(10, dtype)
        out = np.full((2 * height + PANEL + 1, vectors.shape[1]), 7, dtype)
        run(panels(matrix, dtype), height, vectors, out)
        expected = np.vstack(matrix @ vectors.reshape(2, 5, -1))
        np.testing.assert_allclose(out[: 2 * height], expected, atol=20 * np.finfo(dtype).eps)
        assert (out[-1] == 7).all()
