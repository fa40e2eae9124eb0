import io
from pathlib import Path

import pytest

import synth
from synth.report.terminal import as_text


@pytest.fixture(scope="session")
def profiled():
    return synth.profile_program(Path(__file__).parent / "patterns.cu")


@pytest.fixture(scope="session")
def profile(profiled):
    return profiled.profile


@pytest.fixture
def printed():
    """A view's text, with single spaces between its cells."""

    def printed(view):
        lines = as_text(view, io.StringIO()).splitlines()
        return "\n".join(" ".join(line.split()) for line in lines)

    return printed
