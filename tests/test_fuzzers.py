"""The first seeds of each fuzzer in benchmarks/fuzz, and that its supervisor sees every fault."""

import ctypes
from collections import Counter
from random import Random

import pytest

from benchmarks.fuzz import kernels, supervisor
from benchmarks.fuzz.cases import KINDS, Fuzzer, Outcome, fuzzer_of, run_case
from synth.errors import FormatError


@pytest.mark.parametrize(
    "kind", [each for each in KINDS if each not in ("kernels", "interruptions")]
)
def test_a_generated_input_is_used_or_refused_by_name(kind, tmp_path):
    fuzzer = fuzzer_of(kind, tmp_path)
    outcomes = Counter(run_case(fuzzer, seed) for seed in range(40))
    assert outcomes[Outcome.ACCEPTED] and outcomes[Outcome.REFUSED]


@pytest.mark.opencl
def test_random_kernels_give_pocls_values_and_a_proxy_that_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels.Cases, "cases", 2)
    # PoCL stays out of this process.
    with supervisor.Supervisor(fuzzer_of("kernels", tmp_path)) as watched:
        assert watched.run(0)[0] is Outcome.ACCEPTED


class Faulty(Fuzzer):
    hang_seconds = 0.3

    def run(self, random):
        match self.script.index(random.random()):
            case 0:
                raise KeyError
            case 1:
                ctypes.string_at(0)
            case 2:
                sum(range(10**12))
            case 3:
                raise FormatError


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_exception_a_crash_and_a_hang_are_faults(tmp_path):
    fuzzer = Faulty(tmp_path)
    fuzzer.script = [Random(seed).random() for seed in range(5)]
    with supervisor.Supervisor(fuzzer) as watched:
        outcomes = [watched.run(seed)[0].name for seed in range(5)]
    assert outcomes == ["FAULT", "FAULT", "FAULT", "REFUSED", "ACCEPTED"]
