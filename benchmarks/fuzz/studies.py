"""Study files, through a dry run, which plans every job and starts none."""

from pathlib import Path
from random import Random

import synth
from benchmarks.fuzz.cases import Fuzzer, present
from benchmarks.fuzz.mutation import mutated_toml
from benchmarks.fuzz.samples import sample_profile
from synth.profile.file import profile_text
from synth.report.studies import studied_view

_STUDY = {
    **{"title": "A study", "gpus": ["rtx2060", "small.toml"], "timeout": 60, "bottlenecks": False},
    **{"evaluators": ["built-in", "mwp-cwp"], "subjects": ["original", "proxy"]},
    "set": {"sm": {"count": 4}},
    "sweep": {"l2.size": ["768KiB", 1 << 20], "sm.scheduler": ["lrr"]},
    "shrink": {
        **{"methods": ["all"], "max_errors": ["2%", 0.1], "speedups": [10], "trip_factors": [2.5]},
        **{"match": "estimate", "target": "stock", "panel": [{"l2": {"ways": 8}}]},
    },
    "workloads": [
        {"input": "a.cu", "args": ["data.txt", 7], "flags": ["-DN=1"], "files": ["*.txt"]},
        {"input": "a.cu", "name": "part", "kernels": ["k"], "launches": ["1-3", 5], "skip": True},
        {"input": "a.json", "evaluators": ["latency-gap"], "timeout": 0.5},
    ],
}
_WORDS = ("a.cu", "a.json", "small.toml", "study.toml", "loops", "raw", "nvcc", "sm.count", "5%")


class Cases(Fuzzer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.write("a.cu", '#include "data.txt"\n')
        self.write("data.txt", "1\n")
        self.write("small.toml", 'base = "qv100"\n')
        self.write("a.json", profile_text(sample_profile("gather")))

    def run(self, random: Random) -> None:
        path = self.write("study.toml", mutated_toml(random, _STUDY, _WORDS))
        present(result := synth.run_study(path, dry_run=True), studied_view(result))
