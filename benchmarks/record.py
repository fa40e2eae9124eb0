"""Runs GPGPU-Sim for the rows of `reference/gpgpusim.csv` that have no figures yet.

python benchmarks/record.py [NAME...] [--group GROUP] [--programs FOLDER] [--log FILE]

GPGPUSIM_ROOT and CUDA_INSTALL_PATH name the simulator. `--log` takes one row's figures from a log
that is already there.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from references import (
    Reference,
    chooser,
    digest,
    is_chosen,
    read_references,
    recorded,
    write_references,
)

from synth.emulator.device import Device, LoadedModule
from synth.external.gpgpusim import GpgpuSim
from synth.external.log import Log, read_log
from synth.external.setups import setup_for
from synth.gpus import parse_settings

_COUNTS = (
    "cycles thread_instructions warp_instructions l1_accesses l1_misses l2_accesses l2_misses "
    "dram_reads dram_writes"
)


@contextlib.contextmanager
def built(reference: Reference, simulator: GpgpuSim, programs: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="synth-") as scratch:
        if reference.source:
            program = Path(scratch, reference.workload)
            yield simulator.build(reference.source, program, flags=reference.flags)
        else:
            assert programs
            yield programs.resolve() / reference.workload


def run(
    reference: Reference,
    simulator: GpgpuSim,
    program: Path,
    programs: Path | None,
    most_instructions: int = 0,
    log: Path | None = None,
) -> Log:
    setup = setup_for(simulator, reference.gpu, parse_settings(reference.changes.split()))
    overrides = setup.overrides | {"-gpgpu_kernel_launch_latency": 0}
    overrides["-gpgpu_max_insn"] = most_instructions
    with contextlib.chdir(programs or "."):
        return simulator.run(
            program,
            reference.args,
            config=setup.config,
            overrides=overrides,
            log=log,
            allow_early_stop=most_instructions > 0,
        ).log


class _PtxCollector(Device):
    modules: tuple[str, ...] = ()

    def load(self, ptx: str) -> LoadedModule:
        self.modules += (ptx,)
        return super().load(ptx)


def _filled(reference: Reference, log: Log, program: Path, programs: Path | None) -> Reference:
    device = _PtxCollector(reference.machine)
    with recorded(reference, program, programs) as recording:
        recording.replay(device)
    if reference.source:
        reference.stored_ptx.parent.mkdir(exist_ok=True)
        reference.stored_ptx.write_text("".join(device.modules))
    kernels = [kernel for each in log.launches for kernel in each.kernels]
    figures = {name: sum(getattr(each, name) for each in log.launches) for name in _COUNTS.split()}
    figures["launches"] = len(kernels)
    return reference.model_copy(
        update={
            **figures,
            "ptx_sha256": digest(device.modules),
            "registers": " ".join(
                f"{each}={log.registers[each]}" for each in dict.fromkeys(kernels)
            ),
            "cpu_seconds": log.cpu_seconds and round(log.cpu_seconds, 1),
        }
    )


def main() -> None:
    parser = chooser(__doc__)
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    simulator, references = GpgpuSim.find(), read_references()
    wanted = [each for each in references if not each.cycles and is_chosen(each, options)]
    if options.log and len(wanted) != 1:
        parser.error(f"--log is for one row, and {len(wanted)} are chosen")
    for reference in wanted:
        with built(reference, simulator, options.programs) as program:
            if options.log:
                log = read_log(options.log)
            else:
                log = run(reference, simulator, program, options.programs)
            filled = _filled(reference, log, program, options.programs)
        filled.nvcc = ".".join(str(simulator.toolkit.version).split(".")[:2])
        references[references.index(reference)] = filled
        write_references(references)
        print(f"{filled.name}: {filled.cycles:,} cycles", flush=True)


if __name__ == "__main__":
    main()
