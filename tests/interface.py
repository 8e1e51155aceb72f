"""What a program can rely on, as JSON values. first_release.json holds this for release 0.1.0.

``python -m tests.interface`` records it, and runs only with that release.
"""

import dataclasses
import inspect
import json
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
import typer.main
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.naive_bayes import GaussianNB

import pnml
from pnml import models, plot
from pnml._cli.commands import app
from pnml.torch import FineTunedPNML, WeightBallNML
from tests._files import format_fixtures, table_fixtures
from tests.first_release import require_first_release

RECORD = Path(__file__).with_name("first_release.json")
MODULES = ["pnml", "pnml.models", "pnml.theory", "pnml.plot", "pnml.torch"]


def public_names():
    """Each public class and function, under its full name."""
    names = [f"{module}.{name}" for module in MODULES for name in import_module(module).__all__]
    return {name: _imported(name) for name in names if name not in MODULES}


def _imported(name):
    module, _, last = name.rpartition(".")
    return getattr(import_module(module), last)


def signatures():
    """[name, kind, default] of each parameter of each public function, class and method."""
    found = {}
    for name, value in public_names().items():
        if inspect.isclass(value):
            methods = {f"{name}.{member}": getattr(value, member, 0) for member in _members(value)}
            found |= {key: _parameters(each) for key, each in methods.items() if callable(each)}
        if not (inspect.isclass(value) and issubclass(value, Warning)):
            found[name] = _parameters(value)
    return found


def classes():
    """Each public class's members, and the public classes that it is a kind of."""
    public = {name: value for name, value in public_names().items() if inspect.isclass(value)}
    return {
        name: _members(kind)
        + [f"is a {base.__name__}" for base in kind.__mro__[1:] if _is_public(base, public)]
        for name, kind in public.items()
    }


def _is_public(base, public):
    promised = (UserWarning, BaseEstimator, ClassifierMixin, RegressorMixin, *public.values())
    return base in promised


def _members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("pnml")]
    names = {name for base in own for name in vars(base)} | ({"score"} & set(dir(kind)))
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    # The setters for metadata routing are scikit-learn's, and change with it.
    return sorted(name for name in names if not name.startswith(("_", "set_")))


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [
        [
            each.name,
            each.kind.name,
            "required" if each.default is each.empty else repr(each.default),
        ]
        for each in parameters
        if each.name != "self"
    ]


def command_line():
    """Each command's arguments in order, and how each of its flags is given."""
    group = typer.main.get_command(app)
    found = {}
    for name, command in {"": group, **group.commands}.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        found[f"pnml {name}".strip()] = [each.metavar for each in arguments]
        for option in (each for each in command.params if each not in arguments):
            traits = [trait for trait in ("multiple", "required") if getattr(option, trait)]
            traits.append("a switch" if option.is_flag else "takes a value")
            for flag in (*option.opts, *option.secondary_opts):
                found[f"pnml {name} {flag}"] = [f"default {option.default}", *traits]
    return found


def in_use():
    """The attributes of fitted objects and of their results, and the columns of every table."""
    objects = {}
    for name, (estimator, rows, y) in _fitted().items():
        objects |= {name: estimator, f"{name}.assess": estimator.assess(rows[44:])}
        for method, arguments in [("suspect_labels", []), ("rank_for_labelling", [rows[44:]])]:
            if name in ("Logistic", "TableClassifier", "TableRegressor") and hasattr(
                estimator, method
            ):
                objects[f"{name}.{method}"] = getattr(estimator, method)(*arguments)
        if name in ("Logistic", "Linear"):
            objects |= _displays(estimator, rows[:44], y)
    attributes, columns = {}, _written_columns()
    for name, value in objects.items():
        if isinstance(value, pd.DataFrame):
            columns[name] = list(value.columns)
            continue
        names = [each for each in dir(value) if not each.startswith(("_", "set_"))]
        attributes[name] = [each for each in names if _is_value(value, each)]
        if hasattr(value, "to_frame"):
            columns[name] = list(value.to_frame().columns)
        if hasattr(value, "tuning_"):
            columns[f"{name}.tuning_"] = list(value.tuning_.columns)
    return {"attributes": attributes, "columns": columns}


def _is_value(owner, name):
    return hasattr(owner, name) and not inspect.ismethod(getattr(owner, name))


def _fitted():
    cases = {name: case() for name, case in format_fixtures.CASES.items() if "large" not in name}
    _, rows, labels, _ = cases["Logistic"]
    cases["Submodel"] = pnml.PNMLClassifier(models.Submodel(GaussianNB(), n_refits=2)), rows, labels
    cases["wrapped"] = pnml.PNMLClassifier(GaussianNB()), rows, labels
    network, inputs = torch.nn.Linear(2, 3), rows.to_numpy(np.float32, copy=True)
    cases["FineTunedPNML"] = FineTunedPNML(network, steps=1), inputs, labels
    cases["WeightBallNML"] = WeightBallNML(network, radius=0.1, steps=2), inputs, labels
    for estimator, rows, y, *_ in cases.values():
        estimator.fit(rows[:44], y)
        if hasattr(estimator, "calibrate"):
            estimator.calibrate(rows[:44])
    return {name: case[:3] for name, case in cases.items()}


def _displays(estimator, X, y):
    if hasattr(estimator, "classes_"):
        displays = [
            plot.RegretMapDisplay.from_estimator(estimator, X, y, grid_resolution=4),
            plot.RegretDistributionDisplay.from_estimator(estimator, X),
            plot.AbstentionDisplay.from_estimator(estimator, X, y),
            plot.ReliabilityDisplay.from_estimator(estimator, X, y),
        ]
    else:
        displays = [plot.RegressionBandDisplay.from_estimator(estimator, X, y, feature="dose")]
    plt.close("all")
    return {type(display).__name__: display for display in displays}


def _written_columns():
    _, rows, target, _ = format_fixtures.CASES["Linear"]()
    rows = rows.rename_axis("name")
    columns = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows[44:].to_csv("new.csv")
        for task, y in [("numbers", target), ("classes", np.where(target > 0, "yes", "no"))]:
            rows[:44].assign(y=y).to_csv("train.csv")
            for command in ("predict", "rank"):
                written = table_fixtures.run(f"{command} train.csv new.csv --target y --id name")
                columns[f"pnml {command}, {task}"] = written.splitlines()[0].split(",")
    return columns


def main():
    require_first_release()
    parts = {"signatures": signatures(), "classes": classes(), "command line": command_line()}
    sections = []
    for title, part in (parts | in_use()).items():
        lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in part.items())
        sections.append(f' "{title}": {{\n' + ",\n".join(lines) + "\n }")
    RECORD.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main()
