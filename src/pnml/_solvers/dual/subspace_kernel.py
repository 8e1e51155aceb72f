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
        shift = lines(shifts) + pair * length
        response = lines(responses) + blocks[pair] * q * length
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
    places : (pairs, 1 + s, 2). First come a pair's origin and its block, and then the places in
        `pool` of each direction's shifts and pulls.
    coefficients : (pairs, sides, s). The sides are the point and, perhaps, the adjoint.
    pool : vectors. It starts with the pulls at each origin, which also has an entry in `weights`.
    fit : (2, M, width), the logits and probabilities at the origin.
    residuals : (pairs, 2, M, width). With one side it has one entry, to work in.
    room : five vectors, for each side's shifts, each side's pulls, and the probabilities.
    sums : (pairs, entries, lanes), zeros to add to. With one side it gets, for each direction, the
        Hessian's entries up to the diagonal, and the gradient's. With two it gets each side's
        longest shift, the residual times the adjoint, and the residuals times the q responses.
    """
    n_pairs, n_sides, size = coefficients.shape
    n_logits, q = fit.shape[1], responses.shape[1]
    length, factors = n_logits * n_lines, repeated(coefficients)
    vectors, logits, before = lines(pool), lines(fit), lines(fit) + length
    point, proba = lines(room), lines(room) + 4 * length
    zero = lines(sums)[0]
    for pair in range(n_pairs):
        found = lines(sums) + pair * sums.shape[1]
        residual = lines(residuals) + pair * (n_sides - 1) * 2 * length
        weight = lines(weights) + places[pair, 0, 0] * n_lines
        for side in range(n_sides):
            origin, longest = vectors + places[pair, 0, 0] * length, zero
            for i in range(length):
                shift, pull = zero, zero if side else origin[i]
                for a in range(size):
                    factor = factors[(pair * n_sides + side) * size + a]
                    shift += factor * vectors[places[pair, 1 + a, 0] * length + i]
                    pull += factor * vectors[places[pair, 1 + a, 1] * length + i]
                point[side * length + i], point[(side + 2) * length + i] = shift, pull
                longest = max(longest, abs(shift))
            found[side] = longest

        # The residual is the pull, plus what the quadratic model leaves out of the gradient.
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

        # The Hessian times each direction, or else times the adjoint, goes after the residual.
        # One loop serves both, since a second would add to the wait for the compiler.
        entry = 2 * n_sides - 2
        for a in range(size if n_sides == 1 else 1):
            vector = vectors + places[pair, 1 + a, 0] * length
            pulls = vectors + places[pair, 1 + a, 1] * length
            if n_sides == 2:
                vector, pulls = point + length, point + 3 * length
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
                    residual[length + i] = pulls[i] + weight[line] * change
                    slope += residual[i] * vector[i]
            found[entry] = slope
            for b in range(a + 1 if n_sides == 1 else 2 * q):
                left, right = residual + length, vectors + places[pair, 1 + min(a, b), 0] * length
                if n_sides == 2:
                    left = residual + b % 2 * length
                    right = lines(responses) + (places[pair, 0, 1] * q + b // 2) * length
                total = zero
                for i in range(length):
                    total += left[i] * right[i]
                found[entry + 1 + b] = total
            entry += a + 2
