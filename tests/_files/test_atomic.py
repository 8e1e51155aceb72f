import pytest

from pnml._files.atomic import atomic_write


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_leaves_the_earlier_file_whole(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_bytes(b"earlier")

    def fail():
        with atomic_write(path) as stream:
            stream.write(b"half")
            raise failure

    with pytest.raises(failure):
        fail()
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_and_the_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"earlier")
    real.chmod(0o600)
    link.symlink_to(real)
    with atomic_write(link) as stream:
        stream.write(b"later")
    assert link.is_symlink()
    assert real.read_bytes() == b"later"
    assert real.stat().st_mode & 0o777 == 0o600


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.csv"), atomic_write(tmp_path / "no/out.csv"):
        pass
