"""How well regret and other scores tell unseen classes from known ones, on images and text.

Each score's settings are chosen for each data set on the tuning seeds, and reported on others.
The first run downloads MiniLM and the corpora.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from benchmarks import network_scores as scores
from benchmarks.markdown import print_table
from benchmarks.network_data import SEEDS, TUNING_SEEDS, task
from pnml.torch import LastLayerPNML, ShortcutWarning

DATA = {"mnist": "MNIST", "newsgroups": "20 Newsgroups", "reuters": "Reuters"}
# The targets concern the mean over these two.
TARGETED = ["MNIST", "20 Newsgroups"]
# Our score, a rival, and the points of AUROC by which ours should lead.
TARGETS = [
    (scores.DEFAULT, scores.TOP_SOFTMAX, 4),
    (scores.DEFAULT, scores.CLOSED_FORM, 3),
    (scores.DEFAULT, scores.LEADER, 0),
    (scores.COMBINED, scores.LEADER, 0),
]


def auroc(name, settings, data, seed):
    case = task(data, seed)
    return 100 * roc_auc_score(case.rows.is_unseen, scores.SCORES[name][0](case, **settings))


def chosen(candidates, measure):
    """The settings for which `measure(settings, seed)` is highest on the tuning seeds."""
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda each: sum(measure(each, seed) for seed in TUNING_SEEDS))


def aurocs(name, data):
    settings = chosen(scores.SCORES[name][1], lambda each, seed: auroc(name, each, data, seed))
    found = [auroc(name, settings, data, seed) for seed in SEEDS]
    print(f"{DATA[data]}, {name}: {np.mean(found):.1f} with {settings}", flush=True)
    return found


def in_use(data, seed):
    """The default model as a flag and as a classifier, beside the network's own head."""
    case = task(data, seed)
    model = LastLayerPNML().fit(case.train[-1], case.rows.codes)
    known, unseen = case.new[-1][~case.rows.is_unseen], case.new[-1][case.rows.is_unseen]
    model.calibrate(known[::2], false_alarm_rate=0.05)
    found, truth = model.assess(known), case.rows.known_codes
    own = log_softmax(scores.own_logits(case)[~case.rows.is_unseen], axis=1)
    with warnings.catch_warnings(action="ignore", category=ShortcutWarning):
        checked = model.check_shortcut(case.new[-1], n_rows=10)
    return {
        "false alarms at a 5% threshold": model.flag(known[1::2]).mean(),
        "unseen inputs flagged there": model.flag(unseen).mean(),
        "accuracy, pNML": np.mean(found.prediction == truth),
        "accuracy, own head": np.mean(own.argmax(axis=1) == truth),
        "log-loss, pNML": found.log_loss(truth).mean(),
        "log-loss, own head": -own[np.arange(len(own)), truth].mean(),
        "AUROC for own head's errors, regret": roc_auc_score(
            own.argmax(axis=1) != truth, found.regret
        ),
        "AUROC for own head's errors, top softmax": roc_auc_score(
            own.argmax(axis=1) != truth, -own.max(axis=1)
        ),
        "widest genie gap to exact refits in 10 rows": checked.genie_gap.max(),
    }


def main():
    # One row for each score and seed.
    runs = pd.DataFrame(
        {
            title: pd.concat({name: pd.Series(aurocs(name, data)) for name in scores.SCORES})
            for data, title in DATA.items()
        }
    )
    runs.insert(2, "mean of the two", runs[TARGETED].mean(axis=1))
    print()
    print_table(runs.groupby(level=0, sort=False).mean().rename_axis("AUROC"), 1)
    by_seed = runs["mean of the two"].unstack(level=0)
    for ours, rival, target in TARGETS:
        lead = by_seed[ours] - by_seed[rival]
        print(
            f"{ours} minus {rival}: {lead.mean():.1f} (standard error {lead.sem():.1f}), "
            f"target {target}: {'met' if lead.mean() >= target else 'missed'}"
        )
    print()

    uses = {
        title: pd.DataFrame([in_use(data, seed) for seed in SEEDS]).mean()
        for data, title in DATA.items()
    }
    print_table(pd.DataFrame(uses).rename_axis("default settings"), 3)


if __name__ == "__main__":
    main()
