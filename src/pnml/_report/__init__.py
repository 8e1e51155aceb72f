"""Self-contained HTML pages for `pnml check`, `pnml predict` and `pnml evaluate`."""

from pnml._report.check import check_page
from pnml._report.evaluation import evaluation_page
from pnml._report.predict import PredictReport

__all__ = ["PredictReport", "check_page", "evaluation_page"]
