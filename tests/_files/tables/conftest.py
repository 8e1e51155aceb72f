import pytest

from pnml._files.tables.source import Source


@pytest.fixture
def notes():
    return []


@pytest.fixture
def source(tmp_path, notes):
    def make(content, name="table.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path=tmp_path / name, say=notes.append, **options)

    return make
