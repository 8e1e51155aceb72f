"""The examples in the README and the docs print what is shown, and the links lead somewhere."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

from pnml._cli.commands import app
from tests.transcripts import shows

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


# A block of code or commands, and the output that the page shows right after it.
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.M | re.S)


def assert_shown(printed, lines):
    for line in lines:
        assert shows(printed, line), f"{line}\nis not in\n{printed}"


def run_commands(transcript):
    for step in transcript.split("$ pnml ")[1:]:
        line, *shown = step.splitlines()
        ran = CliRunner().invoke(
            app, shlex.split(line), env={"COLUMNS": "300"}, catch_exceptions=False
        )
        assert ran.exit_code == (2 if shown and shown[-1].startswith("error") else 0), ran.stderr
        assert_shown(ran.stderr + ran.stdout, shown)


def prose(page):
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    try:
        for block in EXAMPLE.finditer(text):
            language, source, output = block.groups(default="")
            if language == "console":
                run_commands(source)
                continue
            padding = "\n" * text.count("\n", 0, block.start(2))  # so a traceback gives the line
            exec(compile(padding + source, str(page), "exec"), namespace)
            assert_shown(capsys.readouterr().out, output.splitlines())
    finally:
        plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    ("line", "is_shown"),
    [
        ("the loss is 0.614, over 7 rows", True),
        ("loss is 0.62", True),
        ("for 90% of 1,210", True),
        ("the loss is 0.650", False),
        ("the loss is -0.614", False),
        ("over 8 rows", False),
        ("for 85% of", False),
        ("the gain is 0.614", False),
    ],
)
def test_shown_output_may_differ_by_rounding_alone(line, is_shown):
    assert shows("So the loss is\n  0.613, over 7 rows, for 91% of 1,200.", line) == is_shown
