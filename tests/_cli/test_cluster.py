import os
import socket
from pathlib import Path

import pandas as pd
import pytest

from pnml._cli import cluster, messages
from tests.dask_cluster import local_cluster


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture
def data_set(new):
    """Seven files in two partition folders. One file is empty."""
    for number, start in enumerate([0, 2, 4, 10, 6, 8, 0]):
        folder = Path("parts", "site=Leeds" if number < 4 else "site=Z%C3%BCrich")
        folder.mkdir(parents=True, exist_ok=True)
        new.drop(columns="site")[start : start + 2].to_parquet(folder / f"part.{number}.parquet")


def assert_as_local(pnml, model, client):
    there = pnml(f"predict {model} parts --scheduler {client.scheduler.address}")
    here = pnml(f"predict {model} parts")
    assert len(there.table) == 12
    pd.testing.assert_frame_equal(there.table, here.table)
    assert "drift" in there.err.splitlines()[-1]
    assert there.err.splitlines()[-1] == here.err.splitlines()[-1]


def test_results_equal_the_local_ones(pnml, model, client, data_set):
    assert_as_local(pnml, model, client)


def test_a_fault_on_a_worker_names_its_row(pnml, model, client, new):
    new.assign(age=[*"123456", "old", *"890"]).to_parquet("new.parquet")
    line = f"predict {model} new.parquet --scheduler {client.scheduler.address} -o out.csv"
    assert "new.parquet, row 7, column 'age'" in pnml(line, exits=2).err
    assert not Path("out.csv").exists()


def test_a_worker_that_dies_loses_no_row(pnml, model, client, data_set, monkeypatch):
    mark = Path("died").absolute()

    def die_once(job, piece):
        if piece.first_row == 5 and not mark.exists():
            mark.touch()
            os._exit(1)
        from pnml._cli.cluster import _score_piece

        return _score_piece(job, piece)

    monkeypatch.setattr(cluster, "_score_piece", die_once)
    assert_as_local(pnml, model, client)
    assert mark.exists()


def test_a_scheduler_that_goes_away_is_named(pnml, model, data_set, monkeypatch):
    with local_cluster(n_workers=0) as idle:
        address = idle.scheduler.address
        # The command warns that there are no workers, and then waits for one.
        monkeypatch.setattr(messages, "warn", lambda _: idle.cluster.close())
        ran = pnml(f"predict {model} parts --scheduler {address} -o out.csv", exits=2)
    assert f"{address} stopped answering" in ran.err
    assert not Path("out.csv").exists()


def test_a_scheduler_that_does_not_answer_is_named(pnml, model, data_set, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert address in pnml(f"predict {model} parts --scheduler {address}", exits=2).err
