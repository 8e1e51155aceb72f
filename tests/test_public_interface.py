"""What is public is documented, its examples are right, and importing it stays light."""

import doctest
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import pnml
from tests.interface import public_names

HEAVY = {"dask", "distributed", "matplotlib", "torch", "typer"}
SOURCES = Path(pnml.__file__).parent.parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(SOURCES).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCES.glob("pnml/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def test_every_public_name_and_method_has_a_docstring():
    documented = {}
    for name, value in public_names().items():
        documented[name] = value.__doc__
        own = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("pnml")]
        for member in {member for base in own for member in vars(base) if member[0] != "_"}:
            found = inspect.getattr_static(value, member)
            if inspect.isfunction(found) or isinstance(found, property | classmethod):
                documented[f"{name}.{member}"] = inspect.getdoc(getattr(value, member))
    assert [name for name, text in documented.items() if not text] == []


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples_print_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # With no names given, an example must import all that a reader would have to.
    results = doctest.testmod(
        import_module(module), globs={}, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    plt.close("all")
    assert results.attempted
    assert not results.failed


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
