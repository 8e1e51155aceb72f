"""Self-contained HTML pages for `pnml check` and `pnml predict`."""

from pnml._report.check import check_page
from pnml._report.predict import PredictReport

__all__ = ["PredictReport", "check_page"]
