"""Files to report on, and ways to read a page that Chromium shows."""

import base64
import csv
from xml.etree import ElementTree

import numpy as np
import pandas as pd

PREDICT = ("predict", "train.csv", "new.csv", "--target=y", "--id=id")
CHECK = ("check", "train.csv", "--target=y", "--id=id")
# With a penalty given, the model is linear and quick to fit.
QUICK = {"classification": "--C=1", "regression": "--alpha=1"}


def patients(n_rows, seed=0, task="regression"):
    rng = np.random.default_rng(seed)
    age, albumin = rng.integers(30, 80, n_rows), rng.normal(3.5, 0.4, n_rows).round(2)
    risk = ((age - 55) / 10 - 5 * (albumin - 3.5) + rng.normal(size=n_rows)).round(2)
    y = risk if task == "regression" else np.where(risk > 0.3, "ill", "well")
    ids = [f"{number:06}" for number in range(n_rows)]
    return pd.DataFrame({"id": ids, "age": age, "albumin": albumin, "y": y})


def write_files(task, *, n_new=30):
    """train.csv, and new.csv with a unit error at id 000004."""
    train, new = patients(80, task=task), patients(n_new, seed=1).drop(columns="y")
    new.loc[4, "albumin"] = 35
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    return train, new


def results():
    return pd.read_csv("out.csv", dtype={"id": str}).fillna({"reason": ""}).set_index("id")


def text(page, selector):
    return " ".join(page.locator(selector).inner_text().split())


def rows(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.locator(f"{selector} tbody tr").evaluate_all(cells)


def downloaded(page, section):
    """The rows of the file that a list's button gives, as dicts of text."""
    with page.expect_download() as started:
        page.locator(f"{section} .download").click()
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def sections(page):
    return page.locator("section").evaluate_all("found => found.map(each => each.id)")


def plotted_text(page):
    sources = page.evaluate("[...document.images].map(image => image.src.split(',')[1])")
    drawings = [ElementTree.fromstring(base64.b64decode(source)) for source in sources]
    return " ".join(
        element.text or "" for svg in drawings for element in svg.iterfind(".//{*}text")
    )


def overflowing(page, width):
    """What must be scrolled sideways in a window of this width."""
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".scroll, figure, table")]
            .filter(each => each.scrollWidth > each.clientWidth + 1)
            .map(each => each.id || each.className || each.tagName)"""
    )
