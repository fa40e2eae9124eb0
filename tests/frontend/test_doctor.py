from pathlib import Path

from synth.frontend import checks


def test_everything_required_is_found_with_its_version(toolkit):
    found = {check.name: check for check in checks()}
    assert all(check.found for check in found.values() if check.required)
    assert found["nvcc"].version == found["ptxas"].version == toolkit.version
    assert found["g++"].version[0].isdigit()


def test_what_is_missing_comes_with_a_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    missing = {check.name: check for check in checks(Path("absent")) if not check.found}
    assert {"g++", "make", "nvcc", "ptxas", "cache folder"} <= missing.keys()
    assert missing["g++"].required and not missing["make"].required
    assert missing["g++"].remedy == "apt install g++"
