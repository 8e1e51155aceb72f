"""Logistic and softmax regression."""

from typing import ClassVar

from pnml._likelihoods.softmax import Softmax
from pnml.models._base import Model, TrainingSet
from pnml.models._glm import GLMGenie, glm_genie


class Logistic(Model):
    """Logistic regression, or a softmax for three or more classes, with a ridge penalty.

    The objective is that of scikit-learn's ``LogisticRegression``. The penalty depends on the
    units of the columns, so standardise them unless they are comparable. Sparse input is accepted.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty. Infinity means none, and fails on separated data.
    tol : float, default=1e-4
        How far each genie probability may lie from that of an exact refit. Regret is also kept
        within 1% of its value, however small that is.
    fit_intercept : bool, default=True
        Whether to add an unpenalised intercept.
    device : str, default=None
        A PyTorch device for the refits, such as ``"cuda"``. None or ``"cpu"`` needs no PyTorch.
    """

    accepts_sparse: ClassVar[bool] = True

    def __init__(
        self,
        C: float = 1.0,
        *,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        device: str | None = None,
    ) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.device = device

    def make_genie(self, training: TrainingSet) -> GLMGenie:
        """Fit the training rows once, and factor the curvature that all refits start from."""
        softmax = Softmax(len(training.classes))
        return glm_genie(softmax, training, self.C, self.tol, self.fit_intercept, self.device)
