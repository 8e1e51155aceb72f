"""The manual's commands run, and its reference is that of the real options."""

import re
from collections import defaultdict
from pathlib import Path

import typer.main

from pnml._cli.commands import app
from pnml._files.tables import limits
from pnml._files.words import GAPS_AMONG_QUANTITIES

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def test_the_reference_lists_each_option_with_its_commands():
    commands = typer.main.get_command(app).commands
    real, listed = defaultdict(set), {}
    for name, command in commands.items():
        for parameter in command.params:
            if parameter.param_type_name == "option":
                for flag in (*parameter.opts, *parameter.secondary_opts):
                    real[flag].add(name)
    for flags, names in re.findall(r"^\| (`-.*?) \| (.*?) \|", page("cli.md"), re.MULTILINE):
        listed |= {flag: set(names.split(", ")) for flag in re.findall("`(.*?)`", flags)}
    assert listed == real
    assert set(re.findall(r"^\| `pnml (\w+)", page("cli.md"), re.MULTILINE)) == set(commands)


def test_the_stated_limits_and_gaps_are_the_real_ones():
    text = page("files.md")
    real = {name: value for name, value in vars(limits).items() if name.isupper()}
    real |= {name: value >> 20 for name, value in real.items() if name.endswith("_BYTES")}
    stated = re.findall(r"\| ([\d,]+) \|$", text, re.MULTILINE)
    assert sorted(stated) == sorted(f"{value:,}" for value in real.values())
    gaps = re.findall("`(.*?)`", re.search(r"^\| gaps .*", text, re.MULTILINE)[0].lower())
    assert GAPS_AMONG_QUANTITIES - set(gaps) == {"", "-", "\N{EN DASH}", "\N{EM DASH}"}


def test_the_quoted_error_is_the_real_one(pnml):
    Path("labs.csv").write_text("crp,y\n" + "2.5,a\n" * 5 + "<0.1,b\n")
    assert [pnml("check labs.csv --target y", exits=2).err] == blocks("files.md", "text")


def test_the_examples_of_the_reference_run(pnml, train, new):
    train.rename(columns={"outcome": "status"}).to_excel("patients.xlsx", index=False)
    new.assign(status=["ill", "well"] * 5).to_csv("later.csv", index=False)
    (lines,) = blocks("cli.md", "sh")
    for line in lines.splitlines():
        pnml(line.removeprefix("pnml "))
        assert all(Path(name).exists() for name in re.findall(r"(?:-o|--report) (\S+)", line))
