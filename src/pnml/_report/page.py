"""Filling a template."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pnml._checks.finding import Finding, gravity_of
from pnml._checks.wording import MEASURES, level_text, with_interval
from pnml._report import pictures, wording


def render(
    template: str, *, findings: list[Finding], notes: Mapping[str, bool], **values: Any
) -> str:
    """The page, in which every value is escaped.

    `notes` are what the command has said on the way, each with True if it was a warning.
    """
    said = {finding.message for finding in findings}
    findings = findings + [
        Finding("warning" if is_warning else "note", "command", note)
        for note, is_warning in notes.items()
        if note not in said
    ]
    values |= {"findings": findings, "gravity": gravity_of(findings)}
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
        exact=wording.exact,
        factor=wording.factor,
        level=level_text,
        measure=wording.measure,
        percent=wording.share,
        probability=wording.probability,
        quantity=wording.quantity,
        rows_of_evidence=wording.rows_of_evidence,
    )
    # The page's policy lets the browser run this one script, by its digest, and no other.
    script = (files("pnml._report") / "templates" / "listing.js").read_text(encoding="utf-8")
    environment.globals.update(
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("pnml"),
        pictures=pictures,
        measures=MEASURES,
        with_interval=with_interval,
    )
    return environment
