"""`gpgpusim.config` files. One that loads is used as any other machine."""

from pathlib import Path
from random import Random

import synth
from benchmarks.fuzz.cases import Fuzzer, present
from benchmarks.fuzz.machines import use
from benchmarks.fuzz.mutation import mutated_text
from synth.gpus import load_description
from synth.report.machines import described_view

_CONFIG = (Path(__file__).parents[2] / "tests/gpus/small.config").read_text()
_WORDS = ("\n-config gpgpusim.config\n", "\n-config other.config\n", "\n-config ", "none", "0x10")


class Cases(Fuzzer):
    def run(self, random: Random) -> None:
        self.write("other.config", "-gpgpu_n_mem 8\n")
        path = self.write("gpgpusim.config", mutated_text(random, _CONFIG, _WORDS))
        gpu = load_description(path).gpu
        if random.random() < 0.1:
            present(described := synth.describe_gpu(path), described_view(described))
        use(random, gpu)
