"""What to label next, and which labels to doubt."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from pnml import TableClassifier
from pnml._tables.ranking import labelling_order
from tests._tables.clinic import NEW, OUTCOME, TRAIN, TYPICAL


def test_the_order_equals_a_greedy_search_by_inverting_matrices():
    rng = np.random.default_rng(0)
    X, doubt = rng.normal(size=(25, 4)), rng.uniform(0.05, 0.25, 25)
    order, priority = labelling_order(X[:10], X[10:], doubt, 0.5)

    rows = np.c_[X, np.ones(25)] * np.sqrt(doubt)[:, None]

    def regrets(labelled):
        known = rows[[*range(10), *(10 + row for row in labelled)]]
        return np.vecdot(rows[10:] @ np.linalg.inv(known.T @ known + 0.5 * np.eye(5)), rows[10:])

    importance, chosen, totals = 1 / (1 + regrets([])), [], []
    for _ in range(15):
        totals.append(importance @ regrets(chosen))
        waiting = [row for row in range(15) if row not in chosen]
        chosen.append(min(waiting, key=lambda row: importance @ regrets([*chosen, row])))
    assert_array_equal(order, chosen)
    assert_allclose(priority[:-1], np.minimum.accumulate(-np.diff(totals) / totals[0]))


def test_every_row_is_ranked_once_under_its_own_index(model):
    pool = pd.concat([NEW] * 8, ignore_index=True).set_axis(np.arange(240) + 1000)
    ranked, answers = model.rank_for_labelling(pool), model.assess(pool).to_frame()
    assert sorted(ranked.index) == pool.index.tolist()
    assert ranked["priority"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(
        ranked.iloc[:, 1:].sort_index(), answers[["prediction", "regret"]]
    )


def test_each_further_copy_of_a_row_is_worth_less(regressor):
    pool = pd.concat([TYPICAL.assign(site="Z")] * 5 + [NEW], ignore_index=True)
    ranked = regressor.rank_for_labelling(pool)
    assert ranked.index[0] == 0
    assert ranked["priority"][1] < 0.6 * ranked["priority"][0]
    assert ranked.index[:5].max() >= 5


def test_a_settled_row_comes_after_a_doubtful_one(classifier):
    pool = pd.concat([TYPICAL.assign(albumin=value) for value in (4.6, 3.3)], ignore_index=True)
    assert classifier.rank_for_labelling(pool).index.tolist() == [1, 0]


def test_a_flipped_label_is_the_first_suspect():
    flipped = np.r_[["well"], OUTCOME[1:]]  # the row with the lowest albumin
    suspects = TableClassifier().fit(TRAIN, flipped).suspect_labels()
    assert suspects.index[0] == TRAIN.index[0]
    assert suspects.iloc[0][["label", "prediction"]].tolist() == ["well", "ill"]


def test_the_ranked_rows_are_predicted_as_the_threshold_asks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    model = TableClassifier(threshold=0.1).fit(X[:60], X[:60, 0] + rng.logistic(size=60) > 0)
    ranked = model.rank_for_labelling(X[60:]).sort_index()
    assert ranked["prediction"].tolist() == model.predict(X[60:]).tolist()
    assert ranked["prediction"].mean() > 0.8
