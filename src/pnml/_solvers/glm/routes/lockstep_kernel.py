"""BFGS from start to finish for a block of pairs, a pair to a lane.

It minimises the whole objective, G plus the pair's own loss. The model B of its curvature starts as
H, and is applied by the two-loop recursion (Nocedal, "Updating quasi-Newton matrices with limited
storage"). An *entry* of the history holds a step s, the change y that it made to the gradient,
1 / s'y, and a line to work in.
"""

from pnml._core.arrays import FloatArray
from pnml._solvers.compiling import kernel, kernel_part
from pnml._solvers.exponential import exp
from pnml._solvers.glm.accuracy import OWN_GAIN_SHARE
from pnml._solvers.glm.routes.stopping import FIRST_STRETCH, LEAST_SHRINKAGE, MOST_SAFETY, OVERSHOOT
from pnml._solvers.lane_algebra import PANEL, combine, dot, multiply
from pnml._solvers.lanes import Lanes, Lines, any_lane, lines, repeated, sqrt, where

MOST_PASSES = 64
# `exp` clips, so a row's probabilities are right only while their sum is within this factor of 1.
_WIDEST_TOTAL = 1e13
# Along a step, curvature this far below the model's is lost in rounding.
_LEAST_CURVATURE = 1e-4
# Beyond this shift of the log-odds, the slope of the genie says little about its error.
_LONGEST_SHIFT = 0.1


def lines_of_room(n_rows: int, n_logits: int, size: int) -> int:
    return 4 * size + (n_rows + 1) * n_logits + 3 * PANEL + (MOST_PASSES + 1) * (2 * size + 2)


@kernel
def iterate(
    rows: FloatArray,
    columns: FloatArray,
    inverse: FloatArray,
    of_rows: FloatArray,
    penalty: FloatArray,
    coupling: float,
    noise: float,
    tol: float,
    blocks: FloatArray,
    room: FloatArray,
) -> int:
    """Refit each block, and return the number of passes. `Lockstep` says what the arrays hold.

    A block's moves are updated in place, and its last line becomes 1 for a pair that converged.
    """
    n_rows, width, size = len(of_rows), len(penalty), inverse.shape[1]
    n_logits, n_passes = size // width, 0
    last = lines(room)
    pull, gradient = last + size, last + 2 * size
    direction = gradient + (size + PANEL)
    logits = direction + (size + PANEL)
    shifts = logits + n_logits
    history = shifts + (n_rows * n_logits + PANEL)

    for block in range(len(blocks)):
        move = lines(blocks) + block * blocks.shape[1]
        features = move + size
        base, duals = features + width, features + (width + n_logits)
        own = duals + n_logits
        goals = own + 4
        error, inflation, last_norm = goals[0], goals[1], goals[2]
        zero = 0 * own[0]
        one, done, scale, entry = zero + 1, zero > 0, error, history
        combine(entry, one, move, zero, move, size)
        for k in range(n_logits):
            combine(last + k * width, -duals[k], features, zero, features, width)

        for count in range(MOST_PASSES):
            multiply(repeated(rows), n_rows, width, move, n_logits, shifts)
            is_sound = _to_changes(shifts, repeated(of_rows), n_rows, n_logits)
            multiply(repeated(columns), width, n_rows, shifts, n_logits, gradient)
            for d in range(width):
                shared = zero
                for k in range(n_logits):
                    shared += move[k * width + d]
                for k in range(n_logits):
                    at = k * width + d
                    gradient[at] += repeated(penalty)[d] * (move[at] - coupling * shared)
            for k in range(n_logits):
                logits[k] = base[k] + dot(features, move + k * width, width)
            rest = _add_own_row(gradient, pull, logits, features, own, n_logits, width)

            # `last` is the gradient where the step began. A step that overshot is cut back.
            along, expected = dot(entry, gradient, size), -dot(entry, last, size)
            is_long = expected > noise * noise
            is_cut = is_long & (along + expected > OVERSHOOT * expected)
            stretch = where(3 * abs(along) < expected, one if count else FIRST_STRETCH * one, one)
            secant, cut = stretch * along + expected, where(is_cut, one, zero)
            is_used = is_long & ~is_cut & (secant > _LEAST_CURVATURE * expected)
            combine(entry + size, stretch, gradient, -one, last, size)
            entry[2 * size] = where(is_used, 1 / secant, zero)
            combine(last, cut, last, 1 - cut, gradient, size)

            multiply(repeated(inverse), size, size, gradient, 1, direction)
            under_h = sqrt(abs(dot(gradient, direction, size)))
            _solve(gradient, direction, repeated(inverse), history, count + 1, size)
            under_b = sqrt(abs(dot(last, direction, size)))
            step, kept = entry + (2 * size + 2), max(expected / (along + expected), 0.1)
            combine(step, where(is_cut, kept, zero), entry, cut - 1, direction, size)
            for d in range(size):
                move[d] = where(done, move[d], move[d] + step[d] - cut * entry[d])

            # A step that moves the genie far for its length shows that G is softer than H.
            scale = max(scale, where(is_cut, zero, abs(dot(pull, step, size)) / (rest * under_b)))
            norm = max(under_b, under_h * inflation)
            is_near = _is_near(norm, last_norm, scale, rest, goals, tol)
            done = done | is_near & is_sound & ~is_cut
            entry, last_norm, n_passes = step, where(is_cut, -one, norm), n_passes + 1
            if not any_lane(~done):
                break
        goals[6] = where(done, one, zero)
    return n_passes


@kernel_part
def _to_changes(shifts: Lines, of_rows: Lines, n_rows: int, n_logits: int) -> Lanes:
    """Overwrite shifts of the training logits with the changes in the rows' loss gradients.

    Returns the lanes in which that was done right.
    """
    least = most = 1.0
    for _ in range(n_rows):
        total = of_rows[1]
        for k in range(n_logits):
            shifts[k * n_rows] = term = exp(shifts[k * n_rows] + of_rows[2 * k + 2])
            total += term
        scale, least, most = of_rows[0] / total, min(least, total), max(most, total)
        for k in range(n_logits):
            shifts[k * n_rows] = shifts[k * n_rows] * scale - of_rows[2 * k + 3]
        shifts, of_rows = shifts + 1, of_rows + (2 * n_logits + 2)
    return (least > 1 / _WIDEST_TOTAL) & (most < _WIDEST_TOTAL)


@kernel_part
def _add_own_row(
    gradient: Lines,
    pull: Lines,
    logits: Lines,
    features: Lines,
    own: Lines,
    n_logits: int,
    width: int,
) -> Lanes:
    """Add the gradient of the pair's loss, less that of its row's term in G. Returns 1 - genie.

    `pull` becomes the gradient of -ln(genie), and `logits` is overwritten.
    """
    label, weight, trained_label, trained_weight = own[0], own[1], own[2], own[3]
    peak = 0.0
    for k in range(n_logits):
        peak = max(logits[k], peak)
    total = exp(logits[0] * 0 - peak)
    others = where(label == 0, 0, total)
    for k in range(n_logits):
        logits[k] = term = exp(logits[k] - peak)
        total += term
        others += where(label == k + 1, 0, term)
    for k in range(n_logits):
        proba = logits[k] / total
        slope = where(label == k + 1, -others / total, proba)
        dual = weight * slope - trained_weight * where(trained_label == k + 1, proba - 1, proba)
        for d in range(width):
            pull[k * width + d] = slope * features[d]
            gradient[k * width + d] += dual * features[d]
    return others / total


@kernel_part
def _solve(
    gradient: Lines, out: Lines, inverse: Lines, history: Lines, n_entries: int, size: int
) -> None:
    """``out[:] = inverse(B) gradient``. It overwrites `gradient`."""
    stride = 2 * size + 2
    for back in range(n_entries):
        entry = history + (n_entries - 1 - back) * stride
        entry[2 * size + 1] = share = entry[2 * size] * dot(entry, gradient, size)
        for d in range(size):
            gradient[d] -= share * entry[size + d]
    multiply(inverse, size, size, gradient, 1, out)
    for forth in range(n_entries):
        entry = history + forth * stride
        share = entry[2 * size + 1] - entry[2 * size] * dot(entry + size, out, size)
        for d in range(size):
            out[d] += share * entry[d]


@kernel_part
def _is_near(
    norm: Lanes, last_norm: Lanes, scale: Lanes, rest: Lanes, goals: Lines, tol: float
) -> Lanes:
    """The estimate of `stopping`, where a move of norm 1 shifts the row's log-odds by `scale`.

    A step here does not solve the row problem, so no credit is taken for the row's own curvature.
    """
    error, safety, distance, floor, reach = goals[0], goals[3], goals[4], goals[5], goals[6]
    softer = min(scale / sqrt(1 + error * error), MOST_SAFETY)
    is_near = (last_norm >= 0) & (norm * max(safety, softer) <= distance)
    if tol < 1:
        has_shrunk, genie = norm < last_norm, max(1 - rest, 1e-7)
        shrinkage = where(has_shrunk, max(sqrt(norm / last_norm), LEAST_SHRINKAGE), 1)
        shift = scale * norm * max(where(has_shrunk, sqrt(safety), safety), softer)
        rise = reach * rest * rest
        allowed = min(floor + OWN_GAIN_SHARE * genie * rise / (1 + rise), tol)
        is_near = is_near & (shift <= _LONGEST_SHIFT)
        is_near = is_near & (shrinkage * genie * rest * shift <= allowed)
    return is_near
