"""A profile and a proxy hold the program's data only when they are asked to."""

from pathlib import Path

import pytest

import synth
from synth.errors import UnsupportedError
from synth.profile import sampling

LISTS = Path(__file__).parent / "programs/lists.cu"


def test_kept_links_are_followed_as_in_the_original(tmp_path):
    scored = synth.shrink(LISTS, tmp_path, keep_data=True)
    assert scored.met
    assert scored.estimate.l1_accesses == pytest.approx(scored.original.l1_accesses, rel=0.01)
    assert all(each.kept_bytes for each in scored.manifest.representatives)


def test_nothing_is_kept_by_default_and_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_KEPT_BYTES", 1000)
    assert "contents" not in synth.profile_program(LISTS, tmp_path / "a.json").path.read_text()
    with pytest.raises(UnsupportedError, match=r"walk.* is steered by"):
        synth.profile_program(LISTS, keep_data=True)
