"""The profile's file."""

from pathlib import Path

from synth.documents import dump_document, load_document
from synth.errors import FormatError
from synth.profile.consistency import contradiction
from synth.profile.schema import Profile

VERSION = 1


def profile_text(profile: Profile) -> str:
    return dump_document(profile, "profile", VERSION)


def load_profile(path: Path) -> Profile:
    profile = load_document(path, Profile, "profile", VERSION)
    if problem := contradiction(profile):
        raise FormatError(f"the profile {path} is damaged: {problem}")
    return profile
