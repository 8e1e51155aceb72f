"""The kernel without its texts for many rows, by one long product and one compiled sweep."""

import math

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray
from pnml._solvers.compiling import vector_kernel
from pnml._solvers.exponential import exp


class CompiledKernel:
    """`TableKernel.between`, against the rows whose `Points` hold `additive` and `joint`.

    Most features are ramps, whose joint weights are one multiple of their additive ones. So a
    single product over those serves both parts of the kernel.
    """

    def __init__(
        self, additive: FloatArray, joint: FloatArray, ratios: FloatArray, variance: float
    ) -> None:
        """`ratios` has, for each joint feature, its joint weight over its additive one."""
        self._variance, self._ratio = variance, float(np.sort(ratios)[len(ratios) // 2])
        common: BoolArray = np.abs(ratios - self._ratio) <= 1e-14 * self._ratio
        start = int(common.argmax())
        stop = start + int(np.append(common[start:], False).argmin())
        first_joint = additive.shape[1] - joint.shape[1]
        self._common = slice(first_joint + start, first_joint + stop)
        self._additive_only = np.delete(np.arange(additive.shape[1]), self._common)
        self._joint_only = np.delete(np.arange(joint.shape[1]), slice(start, stop))
        self._others = [each.T.copy() for each in self._split(additive, joint)]
        self._squares = np.einsum("ij,ij->i", joint, joint)

    def fill(self, values: FloatArray, additive: FloatArray, joint: FloatArray) -> None:
        first, common, last = self._split(additive, joint)
        np.matmul(first, self._others[0], out=values)
        products = common @ self._others[1], last @ self._others[2]
        squares = np.einsum("ij,ij->i", joint, joint)
        _add_terms(values, *products, squares, self._squares, self._ratio, self._variance)

    def _split(self, additive: FloatArray, joint: FloatArray) -> tuple[FloatArray, ...]:
        return (
            additive[:, self._additive_only],
            additive[:, self._common],
            joint[:, self._joint_only],
        )


@vector_kernel
def _add_terms(
    values: FloatArray,
    common: FloatArray,
    joint: FloatArray,
    squares: FloatArray,
    other_squares: FloatArray,
    ratio: float,
    variance: float,
) -> None:
    for i in range(len(squares)):
        own = squares[i]
        for j in range(len(other_squares)):
            product = ratio * common[i, j] + joint[i, j]
            distance = math.sqrt(3 * abs(own + other_squares[j] - 2 * product))
            values[i, j] += common[i, j] + variance * (1 + distance) * exp(-distance)
