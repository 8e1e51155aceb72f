"""Self-contained HTML pages for `pnml check` and `pnml predict`."""

from pnml.plot._report.check import check_page
from pnml.plot._report.predict import PredictReport

__all__ = ["PredictReport", "check_page"]
