"""Shrinks each reference, and judges three methods on GPGPU-Sim against its recorded figures.

python benchmarks/proxies.py [NAME...] [--group GROUP] [--programs FOLDER] --csv FILE

The methods are `all`, our default; `loops`; and `early`, which stops the original at the cost of
the first one's proxy. GPGPUSIM_ROOT and CUDA_INSTALL_PATH name the simulator. Speed-ups in seconds
are fair only on the machine that recorded the references. A row with no figures is only shrunk.
"""

import argparse
import contextlib
import os
import resource
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from record import built, run
from references import Reference, chooser, is_chosen, read_references, update_csv

import synth
from synth.external.gpgpusim import GpgpuSim
from synth.external.log import Log
from synth.proxy.manifest import Method
from synth.workflow.original import Original
from synth.workflow.proxy_log import read_proxy_log
from synth.workflow.results import Scored, Totals

type Row = dict[str, Any]

_COLUMNS = (
    "met builtin_ipc_error ipc_error raw_ipc_error instruction_reduction speedup "
    "l1_hit_rate_error l2_hit_rate_error shrink_seconds"
)


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


@contextlib.contextmanager
def in_folder(programs: Path | None) -> Iterator[TextIO]:
    """Where the programs find their files. It gives a place for what they print."""
    with contextlib.chdir(programs or "."), Path(os.devnull).open("w") as nowhere:
        yield nowhere


def shrink(
    reference: Reference, program: Path, folder: Path, programs: Path | None, **options: Any
) -> Scored:
    toolkit = GpgpuSim.find().toolkit
    nvcc = None if reference.nvcc.startswith("13") else toolkit.nvcc
    with in_folder(programs) as nowhere:
        options |= {"args": reference.args, "gpu": reference.gpu, "nvcc": nvcc}
        return synth.shrink(program, folder, stdout=nowhere, **options)


def estimated(reference: Reference, folder: Path) -> tuple[Log, Totals]:
    """Runs the folder's proxy on GPGPU-Sim, as the reference's machine."""
    simulator = GpgpuSim.find()
    proxy = simulator.build(folder / "proxy.cu", folder / "proxy")
    bare = reference.model_copy(update={"arguments": ""})
    log = run(bare, simulator, proxy, None, log=folder / "proxy.log")
    return log, read_proxy_log(log.path, {folder: Original.load(folder)}).estimate()


class Trial:
    def __init__(self, reference: Reference, program: Path, options: argparse.Namespace) -> None:
        self.reference, self.program, self.options = reference, program, options
        self.simulator = GpgpuSim.find()
        self.instructions = reference.thread_instructions or 0
        self.ipc = self.instructions / (reference.cycles or 1)

    def shrunk(self, method: Method, folder: Path) -> Row:
        started, how = _cpu_seconds(), {"method": method, "keep_data": self.options.keep_data}
        scored = shrink(self.reference, self.program, folder, self.options.programs, **how)
        row = {
            "met": scored.met,
            "builtin_ipc_error": scored.ipc_error,
            "instruction_reduction": scored.instruction_reduction,
            "shrink_seconds": _cpu_seconds() - started,
        }
        is_affordable = scored.proxy.thread_instructions <= self.options.most_instructions
        return row | (self._judged(folder) if is_affordable and self.ipc else {})

    def _judged(self, folder: Path) -> Row:
        reference = self.reference
        log, estimate = estimated(reference, folder)
        row = {
            "ipc_error": abs(estimate.ipc / self.ipc - 1),
            "raw_ipc_error": abs(log.ipc / self.ipc - 1),
            "instruction_reduction": self.instructions / log.thread_instructions,
            "speedup": self._speedup(log.cpu_seconds),
        }
        for level in ("l1", "l2"):
            accesses, rate = getattr(reference, f"{level}_accesses"), f"{level}_hit_rate"
            if accesses and getattr(estimate, rate) is not None:
                wanted = 1 - getattr(reference, f"{level}_misses") / accesses
                row[f"{rate}_error"] = abs(getattr(estimate, rate) - wanted)
        return row

    def stopped_early(self, ours: Row) -> Row:
        """It may run as many instructions as the proxy, or for as long, whichever is more."""
        saving = min(ours["instruction_reduction"], ours.get("speedup") or self.instructions)
        most = round(self.instructions / saving)
        log = run(self.reference, self.simulator, self.program, self.options.programs, most)
        return {
            "ipc_error": abs(log.ipc / self.ipc - 1),
            "instruction_reduction": self.instructions / log.thread_instructions,
            "speedup": self._speedup(log.cpu_seconds),
        }

    def _speedup(self, seconds: float | None) -> float | None:
        return self.reference.cpu_seconds and seconds and self.reference.cpu_seconds / seconds


def _summary(method: str, rows: list[Row]) -> str:
    def column(name: str) -> list[float]:
        return [each[name] for each in rows if each["method"] == method and each[name] is not None]

    reductions, errors, speedups = map(column, ("instruction_reduction", "ipc_error", "speedup"))
    parts = [f"{method}: {statistics.geometric_mean(reductions):.1f}x fewer instructions"]
    if errors:
        parts.append(f"{len(errors)} judged, {statistics.mean(errors):.1%} mean error")
        parts.append(f"{max(errors):.1%} worst")
    if speedups:
        parts.append(f"speed-up {statistics.mean(speedups):.1f}x mean")
        parts.append(f"{statistics.geometric_mean(speedups):.1f}x geometric")
    return ", ".join(parts)


def main() -> None:
    parser = chooser(__doc__)
    parser.add_argument("--csv", type=Path, required=True)
    parser.add_argument("--methods", type=str.split, default=["all", "loops", "early"])
    parser.add_argument("--most-instructions", type=float, default=2e9, help="of a judged proxy")
    parser.add_argument("--keep-data", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the proxies and their logs")
    options, rows = parser.parse_args(), []
    for reference in read_references():
        if not is_chosen(reference, options) or reference.changes:
            continue
        with (
            built(reference, GpgpuSim.find(), options.programs) as program,
            tempfile.TemporaryDirectory(prefix="synth-") as scratch,
        ):
            trial, found = Trial(reference, program, options), {}
            for method in options.methods:
                folder = Path(options.keep or scratch, reference.group, reference.name, method)
                if method == "early" and not reference.cycles:
                    continue
                if method == "early":
                    found[method] = trial.stopped_early(found["all"])
                else:
                    found[method] = trial.shrunk(method, folder.resolve())
                label = method + " --keep-data" * options.keep_data
                key = {"group": reference.group, "name": reference.name, "method": label}
                figures = dict.fromkeys(_COLUMNS.split()) | found[method]
                update_csv(options.csv, key, figures)
                rows.append({"method": method} | figures)
    for method in dict.fromkeys(each["method"] for each in rows):
        print(_summary(method, rows))


if __name__ == "__main__":
    main()
