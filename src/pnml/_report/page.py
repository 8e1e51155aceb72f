"""Filling a template."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pnml._report import wording

# A browser is slow with many more, and nobody reads them.
MOST_LISTED_ROWS = 200
MOST_PLOTTED_ROWS = 5000


def render(template: str, *, notes: Iterable[str], **values: Any) -> str:
    """The page, in which every value is escaped."""
    values |= {"notes": list(dict.fromkeys(notes)), "version": version("pnml")}
    page = _environment().get_template(template).render(values)
    # A file name that is not valid Unicode would stop the page from being written.
    return page.encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pnml._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=wording.count,
        level=wording.level,
        percent=wording.percent,
        quantity=wording.quantity,
    )
    environment.globals["most_plotted"] = MOST_PLOTTED_ROWS
    return environment
