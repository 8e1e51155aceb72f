"""Every figure, in the order in which they are drawn."""

from typing import NamedTuple


class Entry(NamedTuple):
    """Where a figure's code is: a function from a random generator to a `canvas.Result`."""

    title: str
    module: str
    function: str
    needs: str | None = None  # an optional package, which is also the name of its extra


FIGURES = {
    "figure-1": Entry("Figure 1: barrier regret, by sample size", "barrier", "by_size"),
    "figure-2": Entry("Figure 2: barrier regret, by position", "barrier", "by_barrier"),
    "lambda-path": Entry("From lambda = 0 to the plain fit", "plain_fit", "lambda_path"),
    "sample-size": Entry("pNML against the plain fit as N grows", "plain_fit", "by_size"),
    "twice-universal": Entry("Twice universality over polynomial degree", "degrees", "draw"),
    "loo-minimax": Entry("Minimax leave-one-out regret and its bounds", "minimax", "leave_one_out"),
    "capacity": Entry("Batch capacity of the Bernoulli class", "minimax", "capacity"),
    "coverage": Entry("How often a 95% region holds the true parameters", "coverage", "draw"),
    "leakage": Entry("Leakage against sample size", "certificates", "leakage"),
    "excess-error": Entry("Excess error under Theorem 1's bound", "certificates", "excess_error"),
    "conjecture-rows": Entry("The conjecture, row by row", "conjecture", "by_row"),
    "conjecture-fits": Entry("The conjecture, fit by fit", "conjecture", "by_fit"),
}
