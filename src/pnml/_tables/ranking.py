"""Which unlabelled rows would teach the model most about all the others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray
from pnml._tables.blocks import map_blocks
from pnml._tables.record import FittedTable, Request

_MOST_STEPS = 200
# A sample of this many training rows stands for a larger table.
_MOST_TRAINING_ROWS = 20_000


def ranked_for_labelling(table: FittedTable, frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The rows' priority, prediction and regret, the most valuable row first."""
    training, predictor, n_jobs = table.training, table.predictor, request.n_jobs
    sample = np.random.default_rng(0).permutation(len(training.counts))[:_MOST_TRAINING_ROWS]
    weights = training.counts[sample] * training.counts.sum() / training.counts[sample].sum()
    known, new = training.frame.iloc[sample], table.answers(frame, None, n_jobs)
    doubt = np.r_[weights, np.ones(len(frame))]
    if training.classes is not None:
        proba = np.exp(
            np.vstack([table.predict_as_ordinary(rows, n_jobs) for rows in (known, frame)])
        )
        doubt *= (proba * (1 - proba)).mean(axis=1)
    pool = map_blocks(lambda block: predictor.features(table.model_cells(block)), frame, training)
    order, priority = labelling_order(
        table.training_features(sample), pool, doubt, predictor.penalty
    )
    if decision := table.decision(request):
        new = replace(new, _predicted=decision.predicted(new.proba))
    columns = {"prediction": new.prediction[order], "regret": new.regret[order]}
    return pd.DataFrame({"priority": priority, **columns}, index=frame.index[order])


def labelling_order(
    training: FloatArray, pool: FloatArray, doubt: FloatArray, penalty: float
) -> tuple[IntArray, FloatArray]:
    """The pool's rows, best first, and the share of the pool's regret that each should remove.

    To first order a row's regret is ``doubt * x' inv(A) x``, where A sums ``doubt * x x'`` over
    the labelled rows, plus the penalty. `doubt` is the curvature of the loss at each training
    row and then each pool row. No label is needed to see how a row changes A, so each of the
    first rows is chosen given those before it, and near copies do not crowd the top.
    """
    rows = np.vstack([training, pool])
    rows = np.column_stack([rows, np.ones(len(rows))]) * np.sqrt(doubt)[:, None]
    training, pool = rows[: len(training)], rows[len(training) :]
    # In these coordinates A is the identity.
    curvature, axes = np.linalg.eigh(training.T @ training)
    pool = pool @ (axes / np.sqrt(curvature.clip(0) + max(penalty, 1e-9 * curvature[-1], 1e-12)))
    # One wild row would otherwise be nearly all of the regret. Real regret levels off too.
    demand = pool / np.sqrt(1 + np.vecdot(pool, pool))[:, None]
    demand = demand.T @ demand
    demand /= np.trace(demand) or 1.0

    inverse = np.eye(len(demand))
    leverage, reach = np.vecdot(pool, pool), np.vecdot(pool @ demand, pool)
    priority, waiting = np.empty(len(pool)), np.ones(len(pool), dtype=bool)
    first = []
    for _ in range(min(len(pool), _MOST_STEPS)):
        gains = np.where(waiting, reach / (1 + leverage.clip(0)), -np.inf)
        # Of rows that only rounding tells apart, the earliest.
        best = int(np.argmax(gains >= gains.max() - 1e-9 * abs(gains.max())))
        first.append(best)
        priority[best], waiting[best] = gains[best], False
        move = inverse @ pool[best] / np.sqrt(1 + max(leverage[best], 0.0))
        shared = pool @ move
        reach += shared * (shared * (move @ demand @ move) - pool @ (2 * inverse @ (demand @ move)))
        leverage -= shared**2
        inverse -= np.outer(move, move)
    rest = np.flatnonzero(waiting)
    priority[rest] = reach[rest] / (1 + leverage[rest].clip(0))
    order = np.r_[first, rest[np.argsort(-priority[rest], kind="stable")]]
    return order, np.minimum.accumulate(priority[order].clip(0))
