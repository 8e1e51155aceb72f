"""`pnml demo`: a unit error that logistic regression is sure about, and that regret exposes."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pnml import TableClassifier
from pnml._cli import messages
from pnml._cli.messages import printable
from pnml._cli.output import show, table_of

_GRAPES = np.array(["Barolo", "Grignolino", "Barbera"])
_HELD_OUT_EVERY = 40
_GRAMS_PER_LITRE = 7.89  # of ethanol, in 1% by volume


def show_demo() -> None:
    measures, codes = load_wine(return_X_y=True, as_frame=True)
    wines = pd.Series(_GRAPES[codes], name="wine")
    held_out = measures.index[::_HELD_OUT_EVERY]
    X, y = measures.drop(held_out), wines.drop(held_out)
    show(
        f"Training on {len(X)} Italian wines of 3 kinds, each with {X.shape[1]} chemical measures "
        "(Forina et al., from the UCI repository)."
    )

    copied = held_out[wines[held_out] == "Grignolino"][0]
    rows = [*held_out, copied]
    new = measures.loc[rows].reset_index(drop=True)
    new.loc[len(held_out), "alcohol"] = round(new["alcohol"].iloc[-1] * _GRAMS_PER_LITRE)
    with messages.progress("Fitting"):
        plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        answers = TableClassifier().fit(X, y).assess(new)
    evidence = answers.evidence
    assert evidence is not None

    table = pd.DataFrame(
        {
            "truth": wines[rows].to_numpy(),
            "logistic says": _claims(plain.predict(new), plain.predict_proba(new)),
            "pNML says": _claims(answers.prediction, answers.proba),
            "regret": answers.regret,
            "evidence": [f"{rows:.0f} rows" for rows in evidence],
            "verdict": answers.verdict,
        },
        index=[*(str(row + 1) for row in held_out), f"{copied + 1}*"],
    )
    last = table.iloc[-1]
    show()
    show(table_of(table, index="wine"))
    show()
    show(f"* Wine {copied + 1} again, with a unit error: alcohol in g/L instead of % by volume.")
    show(
        f"Plain logistic regression says {last['logistic says']}. pNML refits its model once for "
        f"each kind of wine, and finds that it would believe any of them. Its regret is "
        f"{last['regret']:.2f}, where 0 means that the training rows settle the answer and "
        f"ln 3 = {np.log(3):.2f} that they say nothing."
    )
    show(printable(f"Verdict: {last['verdict']}. Reason: {answers.reason[-1]}.", "bold"))
    show()
    show("Next, on your own table: pnml check TABLE --target COLUMN")


def _claims(labels: np.ndarray, proba: np.ndarray) -> list[str]:
    shares = (">99%" if top > 0.99 else f"{top:.0%}" for top in proba.max(axis=1))
    return [f"{label} {share}" for label, share in zip(labels, shares, strict=True)]
