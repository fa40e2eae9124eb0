"""Shrinks each reference, and judges three methods on GPGPU-Sim against its recorded figures.

python benchmarks/proxies.py [NAME...] [--group GROUP] [--programs FOLDER] --csv FILE

The methods are `all`, our default; `loops`; and `early`, which stops the original at the cost of
the first one's proxy. GPGPUSIM_ROOT and CUDA_INSTALL_PATH name the simulator. Speed-ups in seconds
are fair only on the machine that recorded the references.
"""

import argparse
import contextlib
import os
import resource
import statistics
import tempfile
from pathlib import Path
from typing import Any

from record import built, run
from references import Reference, chooser, is_chosen, read_references, write_csv

import synth
from synth.external.gpgpusim import GpgpuSim
from synth.proxy.manifest import Method
from synth.workflow.original import Original
from synth.workflow.proxy_log import read_proxy_log

type Row = dict[str, Any]

_COLUMNS = (
    "group name method met builtin_ipc_error ipc_error raw_ipc_error instruction_reduction speedup "
    "l1_hit_rate_error l2_hit_rate_error shrink_seconds"
)


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


class Trial:
    def __init__(self, reference: Reference, program: Path, options: argparse.Namespace) -> None:
        assert reference.cycles and reference.thread_instructions
        self.reference, self.program, self.options = reference, program, options
        self.simulator = GpgpuSim.find()
        self.instructions = reference.thread_instructions
        self.ipc = self.instructions / reference.cycles

    def shrunk(self, method: Method, folder: Path) -> Row:
        started, toolkit = _cpu_seconds(), self.simulator.toolkit
        with contextlib.chdir(self.options.programs or "."), Path(os.devnull).open("w") as nowhere:
            scored = synth.shrink(
                self.program,
                folder,
                args=self.reference.args,
                gpu=self.reference.gpu,
                method=method,
                keep_data=self.options.keep_data,
                nvcc=toolkit.nvcc if self.reference.nvcc.startswith(str(toolkit.major)) else None,
                stdout=nowhere,
            )
        row = {
            "met": scored.met,
            "builtin_ipc_error": scored.ipc_error,
            "instruction_reduction": scored.instruction_reduction,
            "shrink_seconds": _cpu_seconds() - started,
        }
        is_affordable = scored.proxy.thread_instructions <= self.options.most_instructions
        return row | (self._judged(folder) if is_affordable else {})

    def _judged(self, folder: Path) -> Row:
        reference = self.reference
        proxy = self.simulator.build(folder / "proxy.cu", folder / "proxy")
        bare = reference.model_copy(update={"arguments": ""})
        log = run(bare, self.simulator, proxy, None, log=folder / "proxy.log")
        estimate = read_proxy_log(log.path, {folder: Original.load(folder)}).estimate()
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
        if not (reference.cycles and is_chosen(reference, options)):
            continue
        with (
            built(reference, GpgpuSim.find(), options.programs) as program,
            tempfile.TemporaryDirectory(prefix="synth-") as scratch,
        ):
            trial, found = Trial(reference, program, options), {}
            for method in options.methods:
                folder = Path(options.keep or scratch, reference.group, reference.name, method)
                if method == "early":
                    found[method] = trial.stopped_early(found["all"])
                else:
                    found[method] = trial.shrunk(method, folder.resolve())
                row = {"group": reference.group, "name": reference.name, "method": method}
                row |= {
                    k: round(v, 4) if isinstance(v, float) else v for k, v in found[method].items()
                }
                rows.append(dict.fromkeys(_COLUMNS.split()) | row)
                print(*rows[-1].values(), flush=True)
                write_csv(options.csv, rows)
    for method in options.methods:
        print(_summary(method, rows))


if __name__ == "__main__":
    main()
