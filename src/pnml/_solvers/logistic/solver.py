"""Refit many pairs: a quadratic start, then a proof, passes or Newton, whichever suffices."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.logistic.accuracy import (
    MOST_CAUTION,
    OTHERS_GAIN_SHARE,
    REGRET_SHARE,
    Targets,
    least_gain,
    proved_distance,
    proved_error,
    tolerated_distance,
)
from pnml._solvers.logistic.base_fit import BaseFit
from pnml._solvers.logistic.correction import Corrector, Start, first_depth, first_moves, select
from pnml._solvers.logistic.lines import line_refits
from pnml._solvers.logistic.newton import ExtraRow, minimise
from pnml._solvers.logistic.passes import Passes
from pnml._solvers.logistic.row_problem import row_scratch, solve_row_problems
from pnml._solvers.logistic.rows import RowModels
from pnml._solvers.logistic.sparse_product import LANES

# The iterates of the pairs that share their passes.
_GROUP_BYTES = 2**24
_SINGLE_BLUR = 4e-6
# Iterates of this many parameters cost little beside a pass, and stay in double precision.
_SHORT_ITERATE = 128


@dataclass(frozen=True, eq=False)
class Pairs:
    """For each refit: its row in the `RowModels`, its label, and the weight of its loss."""

    rows: IntArray
    labels: IntArray
    weights: FloatArray

    @classmethod
    def every_label(cls, n_rows: int, n_classes: int, weight: float) -> "Pairs":
        rows, labels = np.divmod(np.arange(n_rows * n_classes), n_classes)
        return cls(rows, labels, np.full(len(rows), weight))

    def __getitem__(self, chosen: IntArray) -> "Pairs":
        return Pairs(self.rows[chosen], self.labels[chosen], self.weights[chosen])


@dataclass(frozen=True, eq=False)
class Solution:
    """Each refit's logits at its row, and on request its (M, D) move from the base fit."""

    logits: FloatArray
    converged: BoolArray
    moves: FloatArray


class _Stage(NamedTuple):
    """Passes, the precision of the iterates, when the next stage is cheaper, and for whom."""

    passes: Passes
    dtype: type[Any]
    most_passes: int
    suited: BoolArray | bool


def quadratic_refits(rows: RowModels, pairs: Pairs) -> Start:
    """The refits with G replaced by its quadratic model.

    This is the Laplace shortcut. It touches no training row, and it is not pNML.
    """
    logits = rows.centres[pairs.rows]
    n_pairs, n_logits = logits.shape
    start = Start(logits, np.zeros_like(logits), np.empty(n_pairs), np.empty(n_pairs, dtype=bool))
    scratch = row_scratch(n_logits)
    solve_row_problems(rows.covariances, pairs.rows, pairs.labels, pairs.weights, *start, scratch)
    return start


def solve_pairs(
    fit: BaseFit,
    rows: RowModels,
    pairs: Pairs,
    *,
    tol: float = np.inf,
    distance: FloatArray | float = np.inf,
    keep_moves: bool = False,
) -> Solution:
    """Refit each pair to within `distance` in H-norm, and its genie to within `tol`.

    A finite `tol` also holds each row's regret to 1%, and needs positive weights.
    """
    start = logits, pulls, losses, started = quadratic_refits(rows, pairs)
    total_pulls = rows.with_own_pulls(pulls, pairs.rows)
    move = np.sqrt(np.abs(np.vecdot(logits - rows.logits[pairs.rows], total_pulls)))
    genie, reach = np.exp(-losses), rows.reach[pairs.rows]
    pulled = np.abs(np.vecdot(logits - rows.centres[pairs.rows], pulls))
    gain = least_gain(genie, pulled, pairs.weights)
    targets = _targets(
        fit, rows, pairs, gain, np.minimum(move, 1e9) * reach.clip(0, 1e9), tol, distance
    )
    allowed = targets.allowed_error(gain)
    leeway = np.minimum(distance, tolerated_distance(genie, pulled, pairs.weights, allowed))

    converged = np.zeros(len(genie), dtype=bool)
    if fit.is_exact:
        with np.errstate(all="ignore"):  # leaving a row out stretches both norms
            bound = proved_distance(move, reach, fit.skew * (reach / fit.reach) ** 2)
        converged = started & (bound <= targets.distance) & np.isfinite(bound)
        if np.isfinite(tol):
            slope = np.sqrt(pulled) / pairs.weights
            error = proved_error(genie, slope, targets.spreads, bound)
            # A proved error needs no margin, so a row's labels may pool what regret allows.
            spare = np.bincount(pairs.rows, REGRET_SHARE * gain - error)[pairs.rows]
            converged &= error <= np.where(spare >= 0, tol, allowed)

    size = fit.parameters.size
    moves: FloatArray = np.empty((0, size))
    if keep_moves:
        moves = first_moves(rows.responses, pairs.rows, total_pulls)
    solution = Solution(logits.copy(), converged, moves)
    if fit.sparse_hessian:
        on_lines, found, converged[:] = line_refits(fit, rows, targets, keep_moves)
        solution.logits[converged] = on_lines[converged]
        if keep_moves:
            moves[converged] = found[converged]

    for passes, dtype, most_passes, suited in _stages(fit, targets, total_pulls, leeway):
        waiting = np.flatnonzero(started & suited & ~converged)
        if not len(waiting):
            continue
        corrector = Corrector(fit, passes, rows, dtype)
        pair_bytes = np.dtype(dtype).itemsize * size * (2 * first_depth(size) + 6)
        group = max(_GROUP_BYTES // pair_bytes, LANES // len(fit.parameters), 1)
        for first in range(0, len(waiting), group):
            part = waiting[first : first + group]
            solution.logits[part], found, converged[part] = corrector.run(
                select(targets, part), select(start, part), most_passes
            )
            if keep_moves:
                moves[part] = found

    if fit.is_exact:
        for pair in np.flatnonzero(~converged).tolist():
            parameters, converged[pair] = _newton_refit(fit, rows, pairs, pair)
            solution.logits[pair] = parameters @ rows.features[pairs.rows[pair]]
            if keep_moves:
                moves[pair] = (parameters - fit.parameters).ravel()
    return replace(solution, moves=moves.reshape(-1, *fit.parameters.shape))


def _targets(
    fit: BaseFit,
    rows: RowModels,
    pairs: Pairs,
    gain: FloatArray,
    shift: FloatArray,
    tol: float,
    distance: FloatArray | float,
) -> Targets:
    others = (np.bincount(pairs.rows, gain)[pairs.rows] - gain) / (fit.objective.n_classes - 1)
    floor = OTHERS_GAIN_SHARE * others + (1e-14 if np.isfinite(tol) else np.inf)
    return Targets(
        rows=pairs.rows,
        labels=pairs.labels,
        weights=pairs.weights,
        spreads=rows.spreads[pairs.rows],
        error_floor=floor,
        error_cap=np.full(len(gain), tol),
        distance=np.full(len(gain), distance),
        # The further training logits shift, the softer than H the objective may have become.
        caution=np.clip(np.sqrt(shift), 1.0, MOST_CAUTION),
    )


def _stages(fit: BaseFit, targets: Targets, pulls: FloatArray, leeway: FloatArray) -> list[_Stage]:
    """The precisions to try in turn, for pairs that must come within `leeway` in H-norm."""
    most_passes = 54 + fit.parameters.size // 4 if fit.is_exact else 2000
    double = _Stage(fit.double, np.float64, most_passes, True)
    if not fit.single:
        return [double]
    suited = leeway >= 2 * fit.single_noise
    if fit.parameters.size <= _SHORT_ITERATE:
        return [_Stage(fit.single, np.float64, 30, suited), double]
    # A move is a sum of large terms when the row is far out, and rounding it shifts the logits.
    spreads = np.clip(targets.spreads, 1.0, 1e9)
    blur = _SINGLE_BLUR * np.maximum(spreads * np.abs(pulls).max(axis=1), 1.0)
    suited &= (blur * spreads <= targets.error_cap) & (10 * blur <= targets.distance)
    return [_Stage(fit.single, np.float32, 30, suited), double]


def _newton_refit(
    fit: BaseFit, rows: RowModels, pairs: Pairs, pair: int
) -> tuple[FloatArray, bool]:
    objective, row = fit.objective, pairs.rows[pair]
    if rows.left_out:
        weights = objective.weights.copy()
        weights[rows.left_out.positions[row]] = 0.0
        objective = replace(objective, weights=weights)
    extra = ExtraRow(rows.features[row], int(pairs.labels[pair]), float(pairs.weights[pair]))
    return minimise(objective, fit.parameters, extra=extra if extra.weight else None)
