"""Measures of predicted classes, with intervals. The values are scikit-learn's where it has one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._validation.intervals import Estimate, Sample

# scikit-learn's log-loss takes no probability to be closer than this to 0 or 1.
_LEAST_LOG_PROBA = float(np.log(np.finfo(np.float64).eps))


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassAnswers:
    """What was said of some rows, and what was true. A class is a column of `log_proba`.

    `positive` is the class to be found, if there is one, and `threshold` the probability from
    which it is predicted.
    """

    truth: IntArray
    predicted: IntArray
    log_proba: FloatArray
    sets: BoolArray | None
    positive: int | None
    threshold: float

    @property
    def covered(self) -> BoolArray | None:
        return None if self.sets is None else self.sets[np.arange(len(self.truth)), self.truth]

    @property
    def losses(self) -> FloatArray:
        own = self.log_proba[np.arange(len(self.truth)), self.truth]
        return -np.maximum(own, _LEAST_LOG_PROBA)

    def take(self, rows: IntArray) -> "ClassAnswers":
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{name: each[rows] for name, each in arrays.items()})  # type: ignore[arg-type]

    def measure(self, sample: Sample) -> dict[str, Estimate]:
        found = {"auc": self.auc(sample), "accuracy": sample.share(self.predicted == self.truth)}
        found |= self._averaged_rates(sample) if self.positive is None else self._rates(sample)
        found |= self._scores(sample) | self._calibration(sample)
        if self.positive is not None:
            found |= self._usefulness(sample, self.positive)
        if self.sets is not None and self.covered is not None:
            found["coverage"] = sample.share(self.covered)
            found["set_size"] = sample.positive_mean(self.sets.sum(axis=1).astype(np.float64))
        return found

    def auc(self, sample: Sample) -> Estimate:
        """That of the positive class, or else the mean of each class's against the rest."""
        present = np.unique(self.truth)
        if len(present) < 2 or (self.positive is not None and self.positive not in present):
            return Estimate()
        codes = present if self.positive is None else [self.positive]
        value, influence, fewest = 0.0, np.zeros(len(self.truth)), np.inf
        for code in codes:
            is_own, scores = self.truth == code, self._logits(code)
            auc = roc_auc_score(is_own, scores, sample_weight=sample.counts)
            value += auc / len(codes)
            # DeLong's components: the share of the other side that each row is rightly ranked with.
            for side, signed in (is_own, scores), (~is_own, -scores):
                beaten = _share_below(signed[side], signed[~side], sample.counts[~side])
                influence[side] += (beaten - auc) / sample.average(side) / len(codes)
                fewest = min(fewest, sample.take(side).n_effective)
        if fewest < 2 and len(present) == 2:  # one case says nothing of how cases differ
            return Estimate(value)
        return sample.bounded(min(value, 1.0), influence, fewest)

    def _rates(self, sample: Sample) -> dict[str, Estimate]:
        is_case, is_called = self.truth == self.positive, self.predicted == self.positive
        return {
            "sensitivity": sample.share(is_called, among=is_case),
            "specificity": sample.share(~is_called, among=~is_case),
            "ppv": sample.share(is_case, among=is_called),
            "npv": sample.share(~is_case, among=~is_called),
        }

    def _averaged_rates(self, sample: Sample) -> dict[str, Estimate]:
        present = np.unique(self.truth)
        found: dict[str, Estimate] = {}
        for name, of_cases in ("sensitivity", True), ("specificity", False):
            if len(present) < 2 and not of_cases:
                return found | {name: Estimate()}
            value, influence = 0.0, np.zeros(len(self.truth))
            for code in present:
                among = (self.truth == code) == of_cases
                hits = among & ((self.predicted == code) == of_cases)
                rate = sample.average(hits) / sample.average(among)
                value += rate / len(present)
                influence += (hits - rate * among) / sample.average(among) / len(present)
            found[name] = sample.bounded(min(value, 1.0), influence, sample.n_effective)
        return found

    def _scores(self, sample: Sample) -> dict[str, Estimate]:
        proba, labels = np.exp(self.log_proba), np.arange(self.log_proba.shape[1])
        proba /= proba.sum(axis=1, keepdims=True)
        options = {"sample_weight": sample.counts, "labels": labels}
        squares = ((proba - (self.truth[:, None] == labels)) ** 2).sum(axis=1)
        squares /= 2 if len(labels) == 2 else 1
        return {
            "brier": sample.positive_mean(squares, brier_score_loss(self.truth, proba, **options)),
            "log_loss": sample.positive_mean(self.losses, log_loss(self.truth, proba, **options)),
        }

    def _calibration(self, sample: Sample) -> dict[str, Estimate]:
        """The logistic regression of what happened on the logit of its probability.

        The event is the positive class, or else that the likeliest class is the true one.
        """
        codes = self.log_proba.argmax(axis=1) if self.positive is None else self.positive
        happened, logits = self.truth == codes, self._logits(codes)
        names = "calibration_slope", "calibration_intercept"
        if not _overlap(logits[happened], logits[~happened]):  # the slope would be infinite
            return dict.fromkeys(names, Estimate())
        centre, scale = logits.mean(), logits.std()
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10, max_iter=200)
        fit.fit((logits[:, None] - centre) / scale, happened, sample_weight=sample.counts)
        slope = fit.coef_[0, 0] / scale
        values = np.array([slope, fit.intercept_[0] - slope * centre])
        design = np.column_stack([logits, np.ones(len(logits))])
        fitted = expit(design @ values)
        curvature = design.T * (sample.counts * fitted * (1 - fitted)) @ design
        influence = np.linalg.pinv(curvature / sample.counts.sum()) @ design.T * (happened - fitted)
        return dict(zip(names, map(sample.around, values.tolist(), influence), strict=True))

    def _usefulness(self, sample: Sample, positive: int) -> dict[str, Estimate]:
        is_case, proba = self.truth == positive, np.exp(self.log_proba[:, positive])
        expected = max(sample.average(proba), 1e-100)
        ratio = sample.average(is_case) / expected
        # Whoever acts at a probability t is saying that a false alarm costs t / (1 - t) of a find.
        gain = np.where(is_case, 1.0, -self.threshold / max(1 - self.threshold, 1e-12))
        return {
            "observed_over_expected": sample.positive(ratio, (is_case - ratio * proba) / expected),
            "net_benefit": sample.mean(gain * (self.predicted == positive)),
            "net_benefit_treat_all": sample.mean(gain),
        }

    def _logits(self, codes: IntArray | int) -> FloatArray:
        """The log-odds of a class, which still rank rows whose probabilities round to 1."""
        is_own = np.reshape(codes, (-1, 1)) == np.arange(self.log_proba.shape[1])
        floored = np.maximum(self.log_proba, 4 * _LEAST_LOG_PROBA)
        others = logsumexp(np.where(is_own, -np.inf, floored), axis=1)
        logits: FloatArray = np.where(is_own, floored, 0.0).sum(axis=1) - others
        return logits


def _share_below(values: FloatArray, others: FloatArray, counts: FloatArray) -> FloatArray:
    """For each value, the share of `others` that are smaller. A tie counts half."""
    order = np.argsort(others)
    below = np.append(0.0, np.cumsum(counts[order])) / counts.sum()
    smaller = below[np.searchsorted(others[order], values, side="left")]
    shares: FloatArray = (smaller + below[np.searchsorted(others[order], values, "right")]) / 2
    return shares


def _overlap(first: FloatArray, second: FloatArray) -> bool:
    if not len(first) or not len(second):
        return False
    return bool(min(first.max() - second.min(), second.max() - first.min()) > 1e-9)
