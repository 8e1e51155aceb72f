"""The API page lists what is public, and importing it stays light."""

import inspect
import math
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
MODULES = ["pnml", "pnml.models", "pnml.theory", "pnml.plot", "pnml.torch"]
HEAVY = {"dask", "distributed", "frictionless", "matplotlib", "torch", "typer"}

every_module = pytest.mark.parametrize("module", MODULES)


def public(module):
    package = import_module(module)
    names = [name for name in package.__all__ if f"{module}.{name}" not in MODULES]
    return {name: getattr(package, name) for name in names}


def listed(module):
    """Each name that starts a row of the module's tables, and its parameters if they are given."""
    return dict(re.findall(r"^\| `(\w+)(?:\((.*?)\))?` \|", SECTIONS[module], re.MULTILINE))


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@every_module
def test_the_page_lists_exactly_the_public_names(module):
    assert sorted(listed(module)) == sorted(public(module))


@every_module
def test_the_listed_signatures_are_the_real_ones(module):
    for name, value in public(module).items():
        if written := listed(module).get(name):
            stated = eval(f"lambda {written}: None", {"inf": math.inf})
            assert parameters(stated) == parameters(value), name


@every_module
def test_public_methods_are_documented(module):
    for name, value in public(module).items():
        assert inspect.getdoc(value), name
        own = [k for k in getattr(value, "__mro__", ()) if k.__module__.startswith("pnml")]
        for method in {method for kind in own for method in vars(kind)}:
            # Setters are scikit-learn's, and a trailing underscore marks a fitted attribute.
            if not method.startswith(("_", "set_")) and not method.endswith("_"):
                assert re.search(rf"`{method}\b", PAGE), f"{name}.{method}"


def test_the_listed_methods_and_fields_exist():
    classes = public("pnml")
    rows = re.findall(r"^\| `([A-Z]\w+).*?` \|(.*)", SECTIONS["pnml"], re.MULTILINE)
    for name, rest in rows:
        members = {*dir(classes[name]), *getattr(classes[name], "__dataclass_fields__", ())}
        assert set(re.findall(r"`([a-z_]+)`", rest)) <= members, name


def test_using_the_library_loads_no_heavy_or_command_line_package():
    script = """
import sys
import pnml
print(*sys.modules)
from pnml import *
from pnml.models import *
PNMLClassifier(Threshold()).fit([1, 2, 3, 4], [0, 0, 1, 1]).assess([2.5]).to_frame()
print(*sys.modules, *dir())
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    on_import, after_use = (set(line.split()) for line in output.splitlines())
    assert not on_import & (HEAVY | {"numba", "numpy", "pandas", "rich", "sklearn"})
    assert not after_use & HEAVY  # scikit-learn itself loads rich
