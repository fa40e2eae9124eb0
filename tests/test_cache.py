from synth import cache


def test_a_damaged_entry_is_not_loaded(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.store("folder/entry", b"code")
    assert cache.load("folder/entry") == b"code"
    (file,) = (each for each in tmp_path.rglob("*") if each.is_file())
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.load("folder/entry") is None


def test_a_cache_that_cannot_be_written_is_passed_over(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    cache.store("entry", b"code")
    assert cache.load("entry") is None
