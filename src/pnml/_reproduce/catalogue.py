"""Every figure, in the order in which they are drawn."""

from typing import NamedTuple


class Entry(NamedTuple):
    """Where a figure's code is: a function from a random generator to a `canvas.Result`."""

    title: str
    module: str
    function: str
    needs: str | None = None  # an optional package, which is also the name of its extra


FIGURES = {
    "figure-1": Entry("Fogel and Feder's Figure 1: regret by sample size", "barrier", "by_size"),
    "figure-2": Entry("Fogel and Feder's Figure 2: regret by barrier", "barrier", "by_barrier"),
    "lambda-path": Entry("From lambda = 0 to the plain logistic fit", "plain_fit", "lambda_path"),
    "sample-size": Entry("pNML against the plain logistic fit as N grows", "plain_fit", "by_size"),
    "twice-universal": Entry("Twice universality over polynomial degree", "degrees", "draw"),
    "loo-minimax": Entry("Minimax leave-one-out regret and its bounds", "minimax", "leave_one_out"),
    "capacity": Entry("Batch capacity of the Bernoulli class", "minimax", "capacity"),
    "coverage": Entry("How often a 95% region holds the true parameters", "coverage", "draw"),
    "leakage": Entry("Leakage of 95% regions against sample size", "certificates", "leakage"),
    "excess-error": Entry("True excess error under its bounds", "certificates", "excess_error"),
    "conjecture-rows": Entry(
        "Fogel and Feder's conjecture: are rows of small regret safer?", "conjecture", "by_row"
    ),
    "conjecture-fits": Entry(
        "Fogel and Feder's conjecture: do fits of small regret generalise?", "conjecture", "by_fit"
    ),
    "network": Entry("NML on a ball around a small network", "network", "draw", needs="torch"),
}
