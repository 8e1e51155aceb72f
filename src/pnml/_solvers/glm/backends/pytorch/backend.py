"""Batches in parts that fit the device's memory, and the processor for what the device leaves."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.devices import torch_device
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.accuracy import genie_targets
from pnml._solvers.glm.backends.base import Backend
from pnml._solvers.glm.backends.cpu import CpuBackend
from pnml._solvers.glm.backends.pytorch.iteration import HISTORY, Goals, iterate
from pnml._solvers.glm.backends.pytorch.start import quadratic_start
from pnml._solvers.glm.backends.pytorch.training import Training
from pnml._solvers.glm.batch import Batch, Solution
from pnml._solvers.glm.fit import Fit

# Bytes for the pairs that share their passes. A GPU needs many pairs to be kept busy, while a
# processor is quickest within its cache.
_GPU_BYTES, _CPU_BYTES = 2**31, 2**26
_TILE_ROWS = 4096


class TorchBackend(Backend):
    """The fit goes to the device at the first refit. A pickle holds no tensor."""

    def __init__(self, fit: Fit, device: Any) -> None:
        if type(fit.likelihood) is not Softmax:
            raise ValueError(f"Only logistic and softmax models can run on the device {device!r}.")
        self.fit, self.device = fit, device
        budget = _CPU_BYTES if torch_device(device).type == "cpu" else _GPU_BYTES
        (n_logits, width), features = fit.parameters.shape, fit.objective.features
        n_rows = features.shape[0]
        of_pass = 3 * (n_rows if sparse.issparse(features) else min(n_rows, _TILE_ROWS))
        pair_bytes = 8 * n_logits * ((3 * HISTORY + 16) * width + 8 * n_logits + of_pass)
        self._most_pairs = max(1, budget // pair_bytes)

    def refit(self, batch: Batch) -> Solution:
        n_pairs = len(batch.pairs.rows)
        solution = batch.unsolved(self.fit.parameters.size)
        self._in_parts(n_pairs, lambda part: solution.record(part, self._refit(batch.only(part))))
        if len(left := np.flatnonzero(~solution.converged)):
            solution.record(left, self._processor.refit(batch.only(left)))
        return solution

    def worse_rows(
        self, moves: FloatArray, scores: FloatArray, slack: float, only_label: IntArray
    ) -> FloatArray:
        moves = moves.reshape(-1, *self.fit.parameters.shape)
        limits, totals = scores[:, None] + [slack, -slack], np.empty((len(moves), 2))

        def count(part: IntArray) -> None:
            tensors = (self._training.put(each[part]) for each in (moves, limits, only_label))
            totals[part] = self._training.worse_rows(*tensors).numpy(force=True)

        self._in_parts(len(moves), count)
        return totals

    def rows_per_slice(self, memory: int) -> int:
        n_labels = self.fit.likelihood.n_labels
        row_bytes = 24 * (n_labels * self.fit.parameters.size + self.fit.basis.n_columns)
        return max(1, min(memory // row_bytes, self._most_pairs // n_labels))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_training"}

    def _refit(self, batch: Batch) -> Solution:
        training = self._training
        start = quadratic_start(training, batch)
        summary = start.losses, start.squared_duals, start.standard_errors
        losses, squared_duals, errors = (each.numpy(force=True) for each in summary)
        largest = self._logit_error if batch.keep_moves else 0.0
        with np.errstate(all="ignore"):  # a pair that is not sound has no targets
            targets = genie_targets(batch, losses, squared_duals, errors, largest)
        allowed = targets.allowed(np.arange(len(targets.distance)))
        goals = Goals(training.put(targets.distance), training.put(allowed))
        logits, moves, converged = iterate(
            training, start.problems, start.moves, goals, start.sound
        )
        kept = moves.flatten(1).numpy(force=True) if batch.keep_moves else None
        return Solution(logits.numpy(force=True), converged.numpy(force=True), kept)

    def _in_parts(self, n_pairs: int, work: Callable[[IntArray], None]) -> None:
        """Do the work in equal parts, halving them for good whenever memory runs out."""
        done = 0
        while left := n_pairs - done:
            size = -(-left // -(-left // self._most_pairs))
            try:
                work(np.arange(done, done + size))
                done += size
            except torch.cuda.OutOfMemoryError:
                if size == 1:
                    raise MemoryError(
                        f"The device {self.device!r} has too little free memory for the training "
                        "rows and one refit. Free some, or use device='cpu'."
                    ) from None
                self._most_pairs = size // 2

    @cached_property
    def _training(self) -> Training:
        return Training(self.fit, torch_device(self.device), _TILE_ROWS)

    @cached_property
    def _processor(self) -> CpuBackend:
        return CpuBackend(self.fit)

    @cached_property
    def _logit_error(self) -> float:
        return float(self.fit.curvature.standard_errors(self.fit.objective.features).max())
