"""The time that NML over a region takes for 50 columns and 5 classes.

The peer is SciPy's SLSQP on each row and label, timed on a few rows. For the ball and the ellipsoid
it is given each row's ellipsoid of logits for free. The likelihood region has no such shortcut, so
there it searches all the parameters, in coordinates that make the region nearly round.
"""

import time

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from benchmarks.timing import best_seconds, peak_megabytes
from pnml import PNMLClassifier
from pnml.models import LogisticRegion

N_TRAIN, N_COLUMNS, N_CLASSES = 10_000, 50, 5
NEW_ROWS = {"ball": 100_000, "ellipsoid": 100_000, "likelihood": 50}
PEER_ROWS = {"ball": 20, "ellipsoid": 20, "likelihood": 1}


def with_ones(X):
    return np.c_[X, np.ones(len(X))]


class Peer:
    """The suprema from their definitions, with no code of pnml's."""

    def __init__(self, X, y):
        plain = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
        self.X, self.chosen = with_ones(X), np.eye(N_CLASSES)[y]
        self.centre = np.c_[plain.coef_, plain.intercept_]
        proba = plain.predict_proba(X)
        curvature = proba[:, :, None] * (np.eye(N_CLASSES) - proba[:, None])
        hessian = np.block([[self.X.T * cell @ self.X for cell in row] for row in curvature.T])
        # Adding one vector to every class's coefficients changes nothing.
        values, vectors = (part[..., N_COLUMNS + 1 :] for part in np.linalg.eigh(hessian))
        self.axes = (vectors / np.sqrt(values)).reshape(*self.centre.shape, -1)

    def problem(self, x, shape, radius):
        """A row's logits, how the unknowns move them, and the constraint on the unknowns."""
        logits, moves = self.centre @ x, x @ self.axes
        if shape == "likelihood":
            limit = self.loss(np.zeros(moves.shape[1])) + radius
            room = {"fun": lambda u: limit - self.loss(u), "jac": lambda u: -self.gradient(u)}
            return logits, moves, room
        if shape == "ball":
            moves = np.linalg.norm(x) * np.eye(N_CLASSES)
        factor = radius * np.linalg.qr(moves.T, mode="r").T
        return logits, factor, {"fun": lambda u: 1 - u @ u, "jac": lambda u: -2 * u}

    def log_proba(self, u):
        return log_softmax(self.X @ (self.centre + self.axes @ u).T, axis=1)

    def loss(self, u):
        return -np.vdot(self.chosen, self.log_proba(u))

    def gradient(self, u):
        return np.tensordot((np.exp(self.log_proba(u)) - self.chosen).T @ self.X, self.axes)


def supremum(logits, factor, room, label):
    leads, moves = (np.delete(part - part[label], label, axis=0) for part in (logits, factor))
    result = minimize(
        lambda u: logsumexp(leads + moves @ u),
        np.zeros(factor.shape[1]),
        jac=lambda u: softmax(leads + moves @ u) @ moves,
        constraints={"type": "ineq", **room},
        method="SLSQP",
        tol=1e-8,
    )
    return expit(-result.fun)


def against_peer(peer, new, shape, assessment):
    """The peer's seconds for each row, and how far its suprema lie from ours."""
    rows = with_ones(new[: PEER_ROWS[shape]])
    problems = [peer.problem(x, shape, assessment.radius[0]) for x in rows]
    start = time.perf_counter()
    suprema = [[supremum(*problem, label) for label in range(N_CLASSES)] for problem in problems]
    seconds = (time.perf_counter() - start) / len(rows)
    return seconds, np.abs(assessment.genie[: len(rows)] - suprema).max()


def measure(X, y, new, shape, peer):
    classifier = PNMLClassifier(LogisticRegion(shape=shape))
    fit = best_seconds(lambda: classifier.fit(X, y), repeats=2)
    classifier.assess(new[:2])  # compiles
    results = []
    megabytes = peak_megabytes(lambda: results.append(classifier.assess(new)))
    seconds = best_seconds(lambda: classifier.assess(new), repeats=3)
    peer_seconds, difference = against_peer(peer, new, shape, results[0])
    return (
        f"| {shape} | {len(new):,} | {fit:.2f} | {seconds:.2f} | {megabytes:.0f} "
        f"| {results[0].gap.max():.0e} | {peer_seconds * len(new) / seconds:.0f}x "
        f"| {difference:.0e} |"
    )


def main():
    X, y = make_classification(
        N_TRAIN + max(NEW_ROWS.values()),
        N_COLUMNS,
        n_informative=N_COLUMNS // 2,
        n_redundant=0,
        n_classes=N_CLASSES,
        random_state=0,
    )
    X, y, new = X[:N_TRAIN], y[:N_TRAIN], X[N_TRAIN:]
    peer = Peer(X, y)
    print(f"{N_TRAIN:,} training rows, {N_COLUMNS} columns, {N_CLASSES} classes\n")
    print(
        "| shape | new rows | fit, s | assess, s | peak MB | largest gap, nats "
        "| speed against SLSQP | largest difference from it |"
    )
    print("|---" * 8 + "|")
    for shape, n_rows in NEW_ROWS.items():
        print(measure(X, y, new[:n_rows], shape, peer), flush=True)


if __name__ == "__main__":
    main()
