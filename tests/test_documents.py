"""The limits on files that users type, which every kind of TOML file shares."""

from pathlib import Path

import pytest

from synth.documents import load_toml
from synth.errors import FormatError


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"a = " + b"[" * 40 + b"]" * 40, "nested over 32 deep"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested over 32 deep"),
        (b"a." * 5000 + b"a = 1", "nested over 32 deep"),
        (b"a = 0x1" + b"0" * 16, "an integer has over 64 bits"),
        (b'a = "\\u0000"', "a null character"),
        (b"a = 1\n# caf\xe9\n", "line 2: TOML must be saved as UTF-8"),
    ],
    ids=range(6),
)
def test_refused(tmp_path, contents, cause):
    (path := tmp_path / "a.toml").write_bytes(contents)
    with pytest.raises(FormatError, match=cause):
        load_toml(path, "study")


def test_a_file_with_no_end():
    with pytest.raises(FormatError, match="over 64 MiB, too large for a study"):
        load_toml(Path("/dev/zero"), "study")


def test_a_file_as_windows_saves_it(tmp_path):
    (path := tmp_path / "a b.toml").write_bytes("\ufeff# café\r\na\t=\t1\r\n".encode())
    assert load_toml(path, "study") == {"a": 1}
