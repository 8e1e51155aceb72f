"""Choosing a table's kernel by marginal likelihood."""

import numpy as np
from scipy import linalg, optimize

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.columns import ColumnFeatures
from pnml._features.kernel.function import TableKernel, products
from pnml._features.kernel.likelihood import LabelledBlock, negative_log_likelihood
from pnml._features.kernel.prior import Hyperparameters
from pnml._features.kernel.sampling import sample, sample_in_groups
from pnml._features.layout import Cells
from pnml._features.text.features import TextFeatures

# A block's cost is cubic in its rows, so a large table is seen as a few independent blocks.
_BLOCK_ROWS, _MOST_BLOCKS = 800, 4
_MOST_EVALUATIONS = 30
_FEWEST_FOR_TEXT_SCORES = 1000
_ENOUGH = 0.03  # the search stops at a step that gains about this many nats


def learn_kernel(
    cells: Cells,
    targets: FloatArray,
    *,
    trust: float = 1.0,
    counts: IntArray | None = None,
    groups: IntArray | None = None,
    least_noise: float = 1e-3,
) -> TableKernel:
    """The kernel under which the targets are likeliest, given the prior.

    Parameters
    ----------
    cells : the distinct training rows.
    targets : of shape (rows,) or (rows, outputs), centred, with a mean variance of 1.
    trust : multiplies the log-likelihood. At 0 the kernel is the prior's, and costs nothing.
    counts : a row that counts c times has 1 / c of the noise.
    groups : numbered from 0. If rows share a group, or their counts differ, each group gets an
        effect of its own. What only that can explain then teaches the kernel nothing.
    least_noise : the variance of the noise stays above this.
    """
    n_rows = len(targets)
    counts = np.ones(n_rows, dtype=np.intp) if counts is None else counts
    groups = np.arange(n_rows) if groups is None else groups
    # Only rows that repeat a group tell its effect from noise. Where under half of them do, the
    # prior expects less of an effect, or one stray copy would cast doubt on every new row.
    repeating = 1 - len(np.unique(groups)) * counts.min() / counts.sum()
    group_scale = float(min(2 * repeating, 1.0) ** 2)
    typical_count = float(1 / np.mean(1 / counts))

    targets = targets.reshape(n_rows, -1)
    columns = ColumnFeatures.fit(cells)
    texts = tuple(TextFeatures.fit(cells, text.place) for text in cells.texts)
    if trust > 0 and n_rows > _FEWEST_FOR_TEXT_SCORES:
        texts = tuple(text.with_scores(cells, targets, groups) for text in texts)
    chosen = sample_in_groups(groups, _BLOCK_ROWS * _MOST_BLOCKS)
    features = columns.of(cells.take(chosen))
    hyperparameters = Hyperparameters(columns, features, texts, group_scale, least_noise)
    coordinates: FloatArray = np.zeros(hyperparameters.size)
    if trust > 0:
        n_blocks = max(1, round(len(chosen) / _BLOCK_ROWS + 0.25))
        parts = np.array_split(chosen, n_blocks), np.array_split(features, n_blocks)
        blocks = [
            LabelledBlock(
                features=block_features,
                targets=targets[rows],
                noise_shares=typical_count / counts[rows],
                same_group=groups[rows, None] == groups[rows] if group_scale else None,
                text_grams=_text_grams(texts, cells.take(rows)),
            )
            for rows, block_features in zip(*parts, strict=True)
        ]
        coordinates = _most_probable(hyperparameters, blocks, trust)
    return hyperparameters.kernel(coordinates, typical_count)


def linear_kernel(cells: Cells) -> TableKernel:
    """The kernel of a linear model on the standardised numbers and the flags, with variance 1."""
    columns = ColumnFeatures.fit(cells, curves=False)
    variances = columns.of(cells.take(sample(len(cells.amounts), _BLOCK_ROWS))).var(axis=0)
    weight = 1 / (variances.sum() or 1.0)
    return TableKernel(
        columns=columns,
        weights=np.full(len(variances), weight),
        joint_weights=np.empty(0),
        joint_variance=0.0,
        group_variance=0.0,
        unknown_variances=weight * np.bincount(columns.sources, variances, columns.n_columns),
        relevances=1.0 * np.isin(np.arange(columns.n_columns), columns.sources),
        noise=1.0,
        n_tuned=0.0,
        texts=(),
        text_weights=np.empty(0),
    )


def _text_grams(texts: tuple[TextFeatures, ...], cells: Cells) -> list[FloatArray]:
    grams = []
    for values, squares in (kind for text in texts for kind in text.of(cells)):
        grams.append(products(values, values))
        np.fill_diagonal(grams[-1], squares)
    return grams


def _most_probable(
    hyperparameters: Hyperparameters,
    blocks: list[LabelledBlock],
    trust: float,
) -> FloatArray:
    def objective(coordinates: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = float(coordinates @ coordinates) / 2, coordinates.copy()
        for block in blocks:
            try:
                loss, slopes = negative_log_likelihood(
                    block, hyperparameters.variances(coordinates)
                )
            except linalg.LinAlgError:  # a wild step, from which the line search backs off
                return 1e9, coordinates
            value += trust * loss
            gradient += trust * hyperparameters.gradient(coordinates, slopes)
        return value, gradient

    n_rows = sum(len(block.targets) for block in blocks)
    options = {"maxfun": _MOST_EVALUATIONS, "ftol": _ENOUGH / n_rows}
    start = np.zeros(hyperparameters.size)
    best: FloatArray = optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options=options
    ).x
    return best
