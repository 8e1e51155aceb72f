"""A kernel works whatever has become of its cache, and says when it is compiling."""

import logging
import runpy

import numba
import pytest

from pnml._solvers import compiling


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Calls a new copy of one kernel, as a new process would. True if it announced itself."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "kernels.py"
    source.write_text("def double(x):\n    return 2 * x\n")

    def call():
        caplog.clear()
        compiling._announce.cache_clear()
        with caplog.at_level(logging.WARNING, "pnml"):
            assert compiling.kernel(runpy.run_path(source, run_name="__main__")["double"])(4) == 8
        return "Compiling" in caplog.text

    return call


def test_the_message_comes_before_the_wait(run, tmp_path, monkeypatch):
    cached = []
    monkeypatch.setattr(logging.getLogger("pnml"), "warning", lambda _: cached.append(index()))

    def index():
        return list(tmp_path.rglob("*.nbi"))

    run()
    assert cached == [[]]
    assert index()


def test_only_the_first_run_compiles(run):
    assert [run(), run()] == [True, False]


def test_a_change_in_any_of_the_solvers_files_compiles_again(run, tmp_path, monkeypatch):
    part = tmp_path / "solvers" / "routes" / "part.py"
    part.parent.mkdir(parents=True)
    monkeypatch.setattr(compiling, "__file__", str(tmp_path / "solvers" / "compiling.py"))
    announced = []
    for text in "LIMIT = 1", "LIMIT = 1", "LIMIT = 2":
        part.write_text(text)
        compiling._checksum.cache_clear()
        announced.append(run())
    assert announced == [True, False, True]


@pytest.mark.parametrize("content", [b"", b"\x80\x05 not a pickle"])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again_and_mended(run, tmp_path, suffix, content):
    run()
    (damaged,) = tmp_path.rglob(f"*.{suffix}")
    damaged.write_bytes(content)
    assert [run(), run()] == [True, False]


def test_a_full_disk_stops_nothing(run, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.replace", refuse)
    assert [run(), run()] == [True, True]
