"""Draw the README's picture: python examples/regret_picture.py docs/images/regret.png

The rows are 34 of Anderson's irises (Fisher, "The use of multiple measurements in taxonomic
problems"). Both panels use the same logistic model with the same penalty.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from pnml import PNMLClassifier
from pnml.models import Logistic

C = 10.0
COLOURS = {"versicolor": "#2b6ca3", "virginica": "#d97a00"}
SHADES = LinearSegmentedColormap.from_list("species", ["#9cc2e4", "white", "#f8c98a"])
FOG = LinearSegmentedColormap.from_list("fog", ["white", "#c3cad4", "#58637a"])
GRID = np.linspace(2.0, 10.6, 80), np.linspace(1.2, 8.6, 80)
# Each new flower, where its label goes, and what pNML makes of it.
FLOWERS = [
    ((6.8, 6.2), (4.2, 7.0), "Settled by the data"),
    ((6.1, 4.85), (8.4, 2.2), "A close call"),
    ((10.0, 7.0), (8.5, 8.0), "The data cannot tell"),
]


def training_rows():
    iris = load_iris()
    rows = slice(50, None, 3)
    return iris.data[rows][:, [0, 2]], iris.target_names[iris.target[rows]]


def draw_rows(ax, X, y, labels):
    for (species, colour), marker in zip(COLOURS.items(), "o^", strict=True):
        ax.scatter(*X[y == species].T, c=colour, marker=marker, edgecolor="white", label=species)
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": "0.6"}
    for (flower, place, _), label in zip(FLOWERS, labels, strict=True):
        ax.plot(*flower, "*", color="black", markersize=15, markeredgecolor="white")
        line = {"arrowstyle": "-", "shrinkB": 6}
        ax.annotate(label, flower, place, ha="center", va="center", bbox=box, arrowprops=line)
    ax.set(xlabel="Sepal length (cm)")


def main(path):
    X, y = training_rows()
    plain = LogisticRegression(C=C).fit(X, y)
    pnml = PNMLClassifier(Logistic(C=C)).fit(X, y)
    grid = np.stack(np.meshgrid(*GRID), axis=-1).reshape(-1, 2)
    shape = len(GRID[1]), len(GRID[0])
    flowers = [flower for flower, _, _ in FLOWERS]

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), sharey=True, layout="constrained")
    proba = plain.predict_proba(grid)[:, 1].reshape(shape)
    left.contourf(*GRID, proba, levels=np.linspace(0, 1, 12), cmap=SHADES)
    draw_rows(left, X, y, [f"{p:.1%} virginica" for p in plain.predict_proba(flowers)[:, 1]])
    left.set(title="A plain fit is sure even far from its data", ylabel="Petal length (cm)")
    left.legend(loc="lower left", title="Training rows")

    regret = pnml.assess(grid).regret.reshape(shape)
    fog = right.contourf(*GRID, regret, levels=np.linspace(0, 0.7, 15), cmap=FOG)
    figure.colorbar(fog, label="Regret: how far one new row could bend the fit")
    answers = pnml.assess(flowers)
    labels = [
        f"{title}\n{p:.0%} virginica, regret {regret:.2f}"
        for (_, _, title), p, regret in zip(
            FLOWERS, answers.proba[:, 1], answers.regret, strict=True
        )
    ]
    draw_rows(right, X, y, labels)
    right.set(title="pNML shows where the answer is open")

    figure.savefig(path, dpi=130)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "regret.png")
