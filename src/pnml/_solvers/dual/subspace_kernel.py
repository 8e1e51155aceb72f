"""The training rows' share of the work within a pair's directions. See `subspace` for the terms.

A *vector* has shape (M, width), where the width is n padded to whole lines. Sums and maxima over a
vector come back as one line each, for the caller to reduce. Whatever takes only a few numbers a
pair is left to NumPy, since compiling it would cost seconds.
"""

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.compiling import kernel
from pnml._solvers.exponential import exp
from pnml._solvers.lanes import lines, repeated


@kernel
def add_responses(
    shifts: FloatArray,
    responses: FloatArray,
    blocks: IntArray,
    block_pulls: FloatArray,
    longest: FloatArray,
    length: int,
) -> None:
    """Add to each vector of `shifts`, of `length` lines, the response to a pull on its block."""
    n_pairs, q = block_pulls.shape
    pulls, longest_of = repeated(block_pulls), lines(longest)
    for pair in range(n_pairs):
        shift, response = (
            lines(shifts) + pair * length,
            lines(responses) + blocks[pair] * q * length,
        )
        most = longest_of[pair]
        for i in range(length):
            total = shift[i]
            for j in range(q):
                total += pulls[pair * q + j] * response[j * length + i]
            shift[i], most = total, max(most, abs(total))
        longest_of[pair] = most


@kernel
def evaluate(
    places: IntArray,
    coefficients: FloatArray,
    pool: FloatArray,
    fit: FloatArray,
    weights: FloatArray,
    responses: FloatArray,
    residuals: FloatArray,
    room: FloatArray,
    sums: FloatArray,
    n_lines: int,
) -> None:
    """Evaluate the loss at each pair's point, and multiply vectors by the Hessian there.

    Parameters
    ----------
    places : (pairs, 2 + s), a pair's place in `weights`, its block, and the places of its s
        directions in `pool`.
    coefficients : (pairs, sides, s). The sides are the point and, perhaps, the adjoint.
    pool : (2, places, M, width), shifts and pulls. It starts with the pulls at the origin, one for
        each entry of `weights`.
    fit : (2, M, width), the logits and probabilities at the origin.
    residuals : (pairs, 2, M, width). With one side it has one entry, to work in.
    room : five vectors.
    sums : (pairs, entries, lanes), zeros to add to. With one side it gets, for each direction, the
        Hessian's entries up to the diagonal, and the gradient's. With two it gets each side's
        longest shift, the residual times the adjoint, and the residuals times the q responses.
    """
    n_pairs, n_sides, size = coefficients.shape
    n_logits, q = fit.shape[1], responses.shape[1]
    length, factors = n_logits * n_lines, repeated(coefficients)
    shifts, to_pulls = lines(pool), pool.shape[1] * length
    logits, before = lines(fit), lines(fit) + length
    point, proba = lines(room), lines(room) + 4 * length
    zero = lines(sums)[0]
    for pair in range(n_pairs):
        found = lines(sums) + pair * sums.shape[1]
        residual = lines(residuals) + pair * (n_sides - 1) * 2 * length
        weight = lines(weights) + places[pair, 0] * n_lines
        for side in range(n_sides):
            origin, longest = shifts + (to_pulls + places[pair, 0] * length), zero
            for i in range(length):
                shift, pull = zero, zero if side else origin[i]
                for a in range(size):
                    factor = factors[(pair * n_sides + side) * size + a]
                    at = places[pair, 2 + a] * length + i
                    shift += factor * shifts[at]
                    pull += factor * shifts[at + to_pulls]
                point[side * length + i], point[(side + 2) * length + i] = shift, pull
                longest = max(longest, abs(shift))
            found[side] = longest

        for line in range(n_lines):
            peak = mean = zero
            for k in range(n_logits):
                i = k * n_lines + line
                peak = max(peak, logits[i] + point[i])
                mean += before[i] * point[i]
            total = exp(-peak)
            for k in range(n_logits):
                i = k * n_lines + line
                proba[i] = term = exp(logits[i] + point[i] - peak)
                total += term
            share = 1 / total
            for k in range(n_logits):
                i = k * n_lines + line
                proba[i] = term = proba[i] * share
                change = (term - before[i]) - before[i] * (point[i] - mean)
                residual[i] = point[2 * length + i] + weight[line] * change

        entry = 2 * n_sides - 2
        for a in range(size if n_sides == 1 else 1):
            vector, apart = shifts + places[pair, 2 + a] * length, to_pulls
            if n_sides == 2:
                vector, apart = point + length, 2 * length
            slope = zero
            for line in range(n_lines):
                mean = mean_before = zero
                for k in range(n_logits):
                    i = k * n_lines + line
                    mean += proba[i] * vector[i]
                    mean_before += before[i] * vector[i]
                for k in range(n_logits):
                    i = k * n_lines + line
                    change = proba[i] * (vector[i] - mean) - before[i] * (vector[i] - mean_before)
                    residual[length + i] = vector[apart + i] + weight[line] * change
                    slope += residual[i] * vector[i]
            found[entry] = slope
            for b in range(a + 1 if n_sides == 1 else 2 * q):
                left, right = residual + length, shifts + places[pair, 2 + min(a, b)] * length
                if n_sides == 2:
                    left = residual + b % 2 * length
                    right = lines(responses) + (places[pair, 1] * q + b // 2) * length
                total = zero
                for i in range(length):
                    total += left[i] * right[i]
                found[entry + 1 + b] = total
            entry += a + 2
