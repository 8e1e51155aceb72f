"""Scoring Parquet on a Dask cluster: workers read and assess pieces, and we keep their order."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pnml._cli import messages
from pnml._cli.model import FileModel
from pnml._cli.scoring import Scored, Scoring, score
from pnml._files.tables import blocks, parquet
from pnml._files.tables.new_rows import Plan, plan_new
from pnml._files.tables.source import Source
from pnml._files.tables.values import Converter

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Assignment:
    """What each worker is sent once."""

    model: FileModel
    plan: Plan
    block_rows: int


@contextmanager
def connect(address: str, new: Path) -> Iterator[Any]:
    """A client of the scheduler, so that a wrong address shows before the fit."""
    if not Source(path=new, say=messages.note).is_parquet:
        raise ValueError(f"{new}: --scheduler needs a Parquet file, or a folder of them.")
    if find_spec("distributed") is None:
        raise ValueError("--scheduler needs Dask: pip install 'pnml[dask]'")
    from distributed import Client

    if not address.strip():  # Dask would start a cluster of its own
        raise ValueError("--scheduler needs an address, such as tcp://HOST:8786.")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error}).") from error
    with client:
        try:
            yield client
        except Exception as error:  # of a kind that depends on which call met the silence
            if isinstance(error, CancelledError) or client.status != "running":
                lost = f"the scheduler at {address} stopped answering, or cancelled the work."
                raise ConnectionError(f"{lost} Run the command again.") from error
            raise


@contextmanager
def score_there(client: Any, model: FileModel, source: Source, ids: list[str]) -> Iterator[Scoring]:
    asked = [*(column.name for column in model.schema.columns), *(ids or model.schema.ids)]
    names, pieces = parquet.survey(source, asked, rows=blocks.PIECE_ROWS)
    plan = plan_new(source, model.schema, names, ids)
    if not pieces:
        raise source.fault("it has a header and no rows.")
    model.finish()
    job = _Assignment(model, plan, blocks.block_rows(len(names)))
    yield Scoring(_in_order(client, job, pieces), sum(piece.length for piece in pieces))


def _in_order(client: Any, job: _Assignment, pieces: list[parquet.Piece]) -> Iterator[Scored]:
    from dask.delayed import delayed
    from distributed import KilledWorker

    # A task, not scattered data, so that the scheduler can send it again if a worker dies.
    shared = client.compute(delayed(job, traverse=False))
    if not client.nthreads():
        messages.warn("the cluster has no workers yet. Waiting for one.")
    waiting: deque[Any] = deque()
    remaining = deque(pieces)
    while waiting or remaining:
        # Enough to keep every thread busy; more would pile results up on the workers.
        ahead = 2 * max(1, sum(client.nthreads().values()))
        while remaining and len(waiting) < ahead:
            waiting.append(client.submit(_score_piece, shared, remaining.popleft(), pure=False))
        try:
            scored, notes, warned = waiting.popleft().result()
        except KilledWorker as error:
            raise OSError(f"workers died on one piece again and again. {error}") from error
        except FileNotFoundError as error:
            problem = "a worker cannot see this file. All must have it under the same path."
            raise ValueError(f"{error.filename}: {problem}") from error
        for message in notes:
            messages.note(message)
        for message in warned:
            messages.warn(message)
        yield from scored


def _score_piece(
    job: _Assignment, piece: parquet.Piece
) -> tuple[list[Scored], list[str], list[str]]:
    """Runs on a worker. Returns the results, the reader's notes and the warnings."""
    notes: list[str] = []
    plan = replace(job.plan, source=replace(job.plan.source, say=notes.append))
    converter = Converter(plan.source, None, plan.notations, training=False)
    scored: list[Scored] = []
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        for block in parquet.read_piece(plan.source, piece, plan.names, job.block_rows):
            scored += score(job.model, plan.source, plan.convert(block, converter))
    return scored, notes, [str(warning.message) for warning in warned]
