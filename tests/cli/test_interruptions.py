"""One misfortune for each command that writes. The fuzzer of the same name tries every pair."""

import pytest

from benchmarks.fuzz.cases import fuzzer_of


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return fuzzer_of("interruptions", tmp_path_factory.mktemp("interrupted"))


@pytest.mark.parametrize(
    ("command", "misfortune"),
    [
        ("profile", "SIGKILL"),
        ("profile", "unwritable cache"),
        ("synthesize", "SIGINT"),
        ("trace", "SIGKILL"),
        ("estimate", "full disk"),
        ("show", "twice"),
    ],
)
def test_the_output_is_whole_and_nothing_is_left(commands, command, misfortune):
    commands.disturb(command, misfortune, 0.5)
