"""How well regret and other scores tell unseen classes from known ones, on images and text.

A rival's settings are chosen for each data set on the tuning seeds, and reported on others. pnml
has the same settings throughout. The first run downloads MiniLM and the corpora.
"""

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from benchmarks import network_scores as scores
from benchmarks.markdown import print_table
from benchmarks.network_data import SEEDS, TUNING_SEEDS, task
from pnml._validation.thresholds import false_alarm_threshold

DATA = {"mnist": "MNIST", "newsgroups": "20 Newsgroups", "reuters": "Reuters"}


def auroc(name, settings, data, seed):
    case = task(data, seed)
    return 100 * roc_auc_score(case.rows.is_unseen, scores.SCORES[name][0](case, **settings))


def aurocs(name, data):
    """One figure a seed, with the settings that do best on the tuning seeds."""
    settings, *others = candidates = scores.SCORES[name][1]
    if others:
        totals = [sum(auroc(name, one, data, seed) for seed in TUNING_SEEDS) for one in candidates]
        settings = candidates[np.argmax(totals)]
    return pd.Series([auroc(name, settings, data, seed) for seed in SEEDS])


def in_use(data, seed):
    """Each model as a flag and as a classifier, beside the network's own head."""
    case, table = task(data, seed), {}
    known, truth = ~case.rows.is_unseen, case.rows.known_codes
    own = log_softmax(scores.own_logits(case), axis=1)
    answers = {scores.TOP_SOFTMAX: (own, -own.max(axis=1))}
    for name, options in scores.OPTIONS.items():
        found = scores.assessed(case, **options)
        answers[name] = found.log_proba, found.regret
    mistakes = own[known].argmax(axis=1) != truth
    for name, (log_proba, score) in answers.items():
        threshold = false_alarm_threshold(score[known][::2], 0.05, at_most=True)
        table["false alarms", name] = np.mean(score[known][1::2] > threshold)
        table["unseen inputs flagged", name] = np.mean(score[~known] > threshold)
        table["accuracy", name] = np.mean(log_proba[known].argmax(axis=1) == truth)
        table["log-loss", name] = -log_proba[known][np.arange(len(truth)), truth].mean()
        table["AUROC for the network's mistakes", name] = roc_auc_score(mistakes, score[known])
    for name, options in scores.OPTIONS.items():
        if options.get("method") == "exact":
            shortcut = name.replace("pNML", "shortcut")
            exact, quick = (scores.assessed(case, **o) for o in (options, scores.OPTIONS[shortcut]))
            table["widest genie gap to pNML", shortcut] = np.abs(exact.genie - quick.genie).max()
    return pd.Series(table)


def measured(data):
    """AUROC by score and seed, and the other measures as means over the seeds."""
    runs = pd.concat({name: aurocs(name, data) for name in scores.SCORES})
    return runs, sum(in_use(data, seed) for seed in SEEDS) / len(SEEDS)


def report(results):
    runs, uses = (pd.DataFrame({DATA[d]: results[d][part] for d in DATA}) for part in (0, 1))
    runs["mean"] = runs.mean(axis=1)
    table, by_seed = runs.groupby(level=0, sort=False).mean(), runs["mean"].unstack(level=0)
    for rival in scores.TOP_SOFTMAX, scores.LEADER:
        leads = by_seed.sub(by_seed[rival], axis=0)
        table[f"over {rival}"], table[f"standard error over {rival}"] = leads.mean(), leads.sem()
    print_table(table.rename_axis("AUROC"), 1)
    print_table(uses.sort_index(level=0, sort_remaining=False).rename_axis(["measure", "model"]), 3)


if __name__ == "__main__":
    report({data: measured(data) for data in DATA})
