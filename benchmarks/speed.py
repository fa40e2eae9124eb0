"""Times every command and its API call, with peak memory, on inputs of three sizes.

python benchmarks/speed.py [--case NAME] [--size SIZE] [--command NAME] [--door DOOR] [--csv FILE]

Each option can be repeated, and by default takes every value. Rows replace their like in the CSV.
A `command` is a whole process. A `call` follows the same call on the small input, in one process.
`first` is the command with an empty cache, and is measured only on request. `estimate` reads
GPGPU-Sim's log of the proxy, and is left out unless GPGPUSIM_ROOT and CUDA_INSTALL_PATH are set.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from references import update_csv
from speed_cases import CASES, ROOT, SIZES, WITHOUT_INPUT, commands

from synth.external.gpgpusim import GpgpuSim

DOORS = ("command", "call", "first")
_PROBE = Path(__file__).with_name("speed_probe.py")


def probe(folder: Path, job: dict[str, object], **variables: str) -> dict[str, object]:
    ran = subprocess.run(
        [sys.executable, _PROBE, json.dumps(job | {"started": time.monotonic()})],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    if ran.returncode:
        raise SystemExit(f"{job} failed in {folder}:\n{ran.stderr}")
    return json.loads(ran.stderr.splitlines()[-1])


class Bench:
    """One case at one size, in a folder that keeps what its commands write."""

    def __init__(self, work: Path, case: str, size: str) -> None:
        self.case, self.size = case, size
        self.folder = work / f"{case}-{size}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.amount = CASES[case].sizes[SIZES.index(size)] if case in CASES else ""
        self.commands = commands(CASES[case], self.amount) if case in CASES else WITHOUT_INPUT

    def prepare(self, name: str) -> None:
        for needed in self.commands[name].needs:
            if not (self.folder / f"{needed}.done").exists():
                self.measure(needed, "command")
        if name == "study":
            args = self.commands["simulate"].keywords["args"]
            study = f'gpus = ["rtx2060"]\n[[workloads]]\ninput = "program"\nargs = {args}\n'
            (self.folder / "study.toml").write_text(study)
            shutil.rmtree(self.folder / "studied", ignore_errors=True)
        if name == "estimate" and not (log := self.folder / "proxy.log").exists():
            simulator = GpgpuSim.find()
            proxy = simulator.build(self.folder / "mini/proxy.cu", self.folder / "proxy")
            simulator.run(proxy, config=simulator.tested_config("SM75_RTX2060"), log=log)

    def measure(self, name: str, door: str) -> dict[str, object]:
        self.prepare(name)
        if door == "call":
            small = Bench(self.folder.parent, self.case, SIZES[0])
            small.prepare(name)
            return probe(self.folder, {"calls": [small.call(name, "warm"), self.call(name)]})
        with tempfile.TemporaryDirectory() as empty:
            variables = {"XDG_CACHE_HOME": empty} if door == "first" else {}
            figures = probe(self.folder, {"words": self.commands[name].words}, **variables)
        (self.folder / f"{name}.done").touch()
        return figures

    def call(self, name: str, prefix: str = "") -> list[object]:
        """A study that found its jobs done would have none to time, so each has its own output."""
        command = self.commands[name]
        args = command.args
        if name == "study":
            args = [args[0], f"{args[1]}/{prefix or 'timed'}"]
        return [str(self.folder), command.call, args, command.keywords]


def main() -> None:
    names = [*WITHOUT_INPUT, *commands(CASES["saxpy"], 1)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=["none", *CASES])
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--command", action="append", choices=names)
    parser.add_argument("--door", action="append", choices=DOORS)
    parser.add_argument("--csv", type=Path, default=ROOT / "benchmarks/results/speed.csv")
    parser.add_argument("--work", type=Path, default=ROOT / "build/speed", help="keeps outputs")
    options = parser.parse_args()
    if "GPGPUSIM_ROOT" not in os.environ:
        names.remove("estimate")
    chosen = options.case or ["none", *CASES], options.size or SIZES
    for case, size in itertools.product(*chosen):
        bench = Bench(options.work.resolve(), case, size)
        if case == "none" and size != SIZES[0]:
            continue
        for name, door in itertools.product(options.command or names, options.door or DOORS[:2]):
            if name in bench.commands and (door != "call" or bench.commands[name].call):
                key = {"case": case, "size": str(bench.amount), "command": name, "door": door}
                update_csv(options.csv, key, bench.measure(name, door))


if __name__ == "__main__":
    main()
