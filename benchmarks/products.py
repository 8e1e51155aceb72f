"""How much of a call of `Logistic` is matrix products, which no solver of this kind can avoid."""

from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.timing import best_cpu_seconds
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.softmax_passes import SoftmaxPasses
from pnml._solvers.glm.curvature import ExactCurvature
from pnml._solvers.glm.routes import lockstep
from pnml._solvers.glm.routes.conjugate_gradients import ConjugateGradients
from pnml._solvers.glm.routes.lockstep_kernel import iterate


def matrix_multiply_rate():
    """Single-precision operations a second, since the passes run in single precision."""
    square = np.ones((1536, 1536), dtype=np.float32)
    return 2 * len(square) ** 3 / best_cpu_seconds(lambda: square @ square, repeats=10)


def count_products(classifier, new):
    """The operations in the large products of one `assess`, and its passes summed over the pairs.

    An operation in double precision counts twice, as it takes twice as long.
    """
    fit, totals = classifier._genie.fit, Counter()
    size = fit.parameters.size
    one_way = 2 * fit.objective.features.size * len(fit.parameters)

    def passes(count, dtype):
        return {"passes": count, "flops": count * one_way * np.dtype(dtype).itemsize / 2}

    costs = {
        (Passes, "gradients"): lambda own, moves: passes(len(moves), own.dtype),
        (SoftmaxPasses, "remainders"): lambda own, moves: passes(len(moves) / 2, own.dtype),
        (ConjugateGradients, "step"): lambda own: passes(own.shifts.shape[1], own.shifts.dtype),
        (ExactCurvature, "solve"): lambda _, stack: {"flops": stack.nbytes * size / 2},
        (ExactCurvature, "influence"): lambda _, rows: {"flops": 4 * len(rows) * size**2},
    }

    def counted(method, cost):
        return lambda *arguments: totals.update(cost(*arguments)) or method(*arguments)

    def in_lockstep(*arguments):
        """Lanes that only wait are counted too."""
        blocks = arguments[-2]
        count = iterate(*arguments) * blocks.shape[2]
        totals.update(passes(count, blocks.dtype))
        totals.update(flops=count * size**2 * blocks.itemsize)

    with ExitStack() as stack:
        for (kind, name), cost in costs.items():
            stack.enter_context(patch.object(kind, name, counted(getattr(kind, name), cost)))
        stack.enter_context(patch.object(lockstep, "iterate", in_lockstep))
        classifier.assess(new)
    return totals["flops"], totals["passes"]
