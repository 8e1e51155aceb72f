"""What every pNML classifier derives from its assessments."""

from abc import ABC, abstractmethod

from sklearn.base import BaseEstimator, ClassifierMixin

from pnml._core.arrays import FloatArray, LabelArray, Rows
from pnml._core.assessment import Assessment


class AssessingClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """scikit-learn's prediction methods, each read off one assessment."""

    @abstractmethod
    def assess(self, X: Rows) -> Assessment:
        """Probabilities, genie and regret for each row, from one round of refits."""

    def predict(self, X: Rows) -> LabelArray:
        """The most probable label of each row."""
        return self.assess(X).prediction

    def predict_proba(self, X: Rows) -> FloatArray:
        """The probabilities, one column for each of ``classes_``."""
        return self.assess(X).proba

    def predict_log_proba(self, X: Rows) -> FloatArray:
        """Logarithm of `predict_proba`."""
        return self.assess(X).log_proba

    def score_samples(self, X: Rows) -> FloatArray:
        """Minus the regret: higher where the training data say more about the row."""
        return -self.assess(X).regret
