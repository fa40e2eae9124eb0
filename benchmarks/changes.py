"""Shrinks each `design` reference once, and asks its proxy what each changed machine gains.

python benchmarks/changes.py [NAME...] [--programs FOLDER] [--builtin] --csv FILE

GPGPUSIM_ROOT and CUDA_INSTALL_PATH name the simulator. With `--builtin`, originals and proxies run
on the built-in simulator instead, which needs no recorded figures.
"""

import argparse
import itertools
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from proxies import estimated, in_folder, shrink
from record import built
from references import Reference, chooser, is_chosen, read_references, update_csv

import synth
from synth.external.gpgpusim import GpgpuSim

_NOTABLE = 0.05


def _program(reference: Reference) -> tuple[str, str, str]:
    return reference.workload, reference.macros, reference.arguments


def _figures(rows: list[Reference], options: argparse.Namespace) -> Iterator[tuple[float, ...]]:
    """For each row, its cycles, their estimate and the reduction. The proxy is the first row's."""
    with (
        built(rows[0], GpgpuSim.find(), options.programs) as program,
        tempfile.TemporaryDirectory(prefix="synth-") as scratch,
    ):
        made = shrink(rows[0], program, Path(scratch), options.programs)
        folder, reduction = made.folder, made.instruction_reduction
        for row in rows:
            if options.builtin:
                with in_folder(options.programs) as nowhere:
                    scored = synth.score(
                        program,
                        folder,
                        args=row.args,
                        gpu=row.machine,
                        nvcc=GpgpuSim.find().toolkit.nvcc,
                        stdout=nowhere,
                    )
                yield scored.original.cycles, scored.estimated_cycles, reduction
            else:
                assert row.cycles
                yield row.cycles, estimated(row, folder)[1].cycles, reduction


def main() -> None:
    parser = chooser(__doc__)
    parser.add_argument("--csv", type=Path, required=True)
    parser.add_argument("--builtin", action="store_true")
    options = parser.parse_args()
    usable = [each for each in read_references() if each.cycles or options.builtin]
    plain = {_program(e): e for e in usable if not e.changes and e.gpu == "rtx2060"}
    changed = (e for e in usable if e.group == "design" and e.changes and is_chosen(e, options))
    errors, wrong_signs = [], 0
    for program, group in itertools.groupby(changed, _program):
        rows = list(group)
        before, *after = _figures([plain[program], *rows], options)
        for row, (cycles, estimate, reduction) in zip(rows, after, strict=True):
            real, predicted = before[0] / cycles, before[1] / estimate
            errors.append(abs(predicted / real - 1))
            wrong_signs += abs(real - 1) > _NOTABLE and (real > 1) != (predicted > 1)
            key = {"simulator": "built-in" if options.builtin else "GPGPU-Sim", "name": row.name}
            figures = {"speedup": real, "predicted": predicted, "error": errors[-1]}
            update_csv(options.csv, key, figures | {"instruction_reduction": reduction})
    if not errors:
        raise SystemExit("no such row has figures yet: run record.py, or give --builtin")
    print(f"mean {statistics.mean(errors):.1%}, worst {max(errors):.1%}, {wrong_signs} wrong signs")


if __name__ == "__main__":
    main()
