"""A kernel's time alone against its SMs: latency-gap, and GPGPU-Sim with its SM count changed."""

import csv
import statistics
from collections.abc import Iterator

from model_accuracy import profile_of
from record import built, run
from references import FOLDER, Reference, read_references, write_csv

import synth
from synth.external.gpgpusim import GpgpuSim

_TABLE = FOLDER / "solo_curves.csv"
_KERNELS = {"matmul_tiled": "80", "stencil": "80", "saxpy": "120000", "dram_reads": "dram_reads"}
_SMS = 4, 12, 30


def _references() -> Iterator[Reference]:
    """Smaller runs of rows of the main table, with the same PTX."""
    rows = {each.name: each for each in reversed(read_references())}
    for name, arguments in _KERNELS.items():
        yield rows[name].model_copy(update={"arguments": arguments})


def record_curves() -> None:
    simulator, rows = GpgpuSim.find(), []
    for reference in _references():
        with built(reference, simulator, None) as program:
            for sms in _SMS:
                changed = reference.model_copy(update={"changes": f"sm.count={sms}"})
                launches = run(changed, simulator, program, None).launches
                cycles = sum(each.cycles for each in launches)
                names = {"name": reference.name, "arguments": reference.arguments}
                rows.append(names | {"sms": sms, "cycles": cycles})
                write_csv(_TABLE, rows)


def curves() -> list[dict[str, object]]:
    with _TABLE.open(newline="") as file:
        recorded = {(e["name"], int(e["sms"])): int(e["cycles"]) for e in csv.DictReader(file)}
    rows, errors = [], []
    for reference in _references():
        profile = profile_of(reference, None)
        for sms in _SMS:
            gpu = reference.machine.changed({"sm.count": sms})
            cycles = synth.predict(profile, gpu=gpu, sensitivity=False).cycles
            theirs = recorded[reference.name, sms]
            errors.append(error := cycles / theirs - 1)
            rows.append({"name": reference.name, "sms": sms, "error": round(error, 4)})
            print(f"{reference.name:14}{sms:3} SMs {cycles:9,.0f} {theirs:9,} {error:+7.1%}")
    sizes = [abs(each) for each in errors]
    print(f"mean {statistics.mean(sizes):.1%}, worst {max(sizes):.1%}")
    return rows
