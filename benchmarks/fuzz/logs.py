"""A simulator's logs of a proxy, through `estimate`."""

from pathlib import Path
from random import Random

import synth
from benchmarks.fuzz.cases import Fuzzer, present
from benchmarks.fuzz.mutation import mutated_text
from benchmarks.fuzz.samples import proxy_files, sample_profile
from synth.proxy.manifest import FILE_NAME, load_manifest
from synth.proxy.synthesis import Settings
from synth.report.estimates import estimated_view
from tests.external.logs import log_text
from tests.workflow.proxy_logs import proxy_launches

STATISTICS = {
    "collect_aggregate": [r"my_hits\s*=\s*(.*)", r"gpu_tot_sim_insn = (\d+)", r"n_act=(\d+)"],
    "collect_abs": [r"gpu_sim_cycle = (.*)"],
    "collect_rates": [r"gpu_tot_ipc =\s+(.*)"],
}
_WORDS = ("-nan", "e+400", "\n-trace kernelslist.g # \n", "\nkernel_name = \n", " ERROR ** ")
_WORDS += ("\nGPGPU-Sim: ** break due to reaching the maximum\n",)
_WORDS += ("\nproxy x counts of 2 scale by 0\n",)


class Cases(Fuzzer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        files = proxy_files(sample_profile("gather"), Settings())
        self.manifest_text, self.proxy = files[FILE_NAME], folder / "mini"
        self.write(f"mini/{FILE_NAME}", self.manifest_text)
        manifest = load_manifest(self.proxy)
        self.log = log_text(proxy_launches(manifest, length=1))
        self.longer = self.write("longer.log", log_text(proxy_launches(manifest, length=2)))
        self.write("stats.yml", repr(STATISTICS).replace("\\\\", "\\"))

    def run(self, random: Random) -> None:
        self.estimate(random, mutated_text(random, self.log, _WORDS))

    def estimate(self, random: Random, log: str) -> None:
        logs = [self.write("proxy.log", log), self.longer][: random.randint(1, 2)]
        stats, table = self.folder / "stats.yml", self.folder / "estimates.csv"
        result = synth.estimate(self.proxy, logs, stats=stats, output=table, by_kernel=True)
        present(result, estimated_view(result))
