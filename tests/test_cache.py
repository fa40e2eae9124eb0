import os
import tempfile

import pytest

from synth import cache
from synth.errors import OutputError
from synth.frontend.artifacts import cached_folder


def test_a_damaged_entry_is_not_loaded(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.store("folder/entry", b"code")
    assert cache.load("folder/entry") == b"code"
    (file,) = (each for each in tmp_path.rglob("*") if each.is_file())
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.load("folder/entry") is None


@pytest.fixture
def spare(monkeypatch, tmp_path):
    """Where entries go, as the user's cache cannot be written."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"kernel-synth-{os.getuid()}"


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(spare):
    cache.store("entry", b"code")
    assert cache.load("entry") == b"code"
    assert (cached_folder("headers", {"a.h": "text"}) / "a.h").read_text() == "text"
    assert len([*spare.iterdir()]) == 2


def test_a_temporary_cache_that_others_can_write_is_not_used(spare):
    cache.store("entry", b"code")
    spare.chmod(0o777)
    assert cache.load("entry") is None
    with pytest.raises(OutputError, match="XDG_CACHE_HOME"):
        cached_folder("headers", {"a.h": ""})
