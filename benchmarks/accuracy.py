"""Compares the built-in simulator with GPGPU-Sim's recorded figures. It needs no GPGPU-Sim.

python benchmarks/accuracy.py [NAME...] [--group GROUP] [--programs FOLDER] [--csv FILE]
"""

import statistics
from collections import defaultdict
from pathlib import Path

from references import Reference, chooser, is_chosen, read_references, replayer, write_csv

_COMPARED = ("cycles", "thread_instructions", "l1_misses", "l2_misses")


def errors(reference: Reference, programs: Path | None) -> dict[str, float | None]:
    """Ours over GPGPU-Sim's, less one, wherever it has a figure."""
    with replayer(reference, programs) as replay:
        launches = replay(1)
    ours = {name: sum(getattr(each, name) for each in launches) for name in _COMPARED}
    theirs = {name: getattr(reference, name) for name in _COMPARED}
    return {
        name: round(ours[name] / theirs[name] - 1, 4) if theirs[name] else None for name in ours
    }


def main() -> None:
    parser = chooser(__doc__)
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()
    rows: list[dict[str, object]] = []
    groups: dict[str, list[float]] = defaultdict(list)
    print(f"{'':54}", *(f"{name[:9]:>9}" for name in _COMPARED))
    for reference in read_references():
        if not (reference.cycles and is_chosen(reference, options)):
            continue
        found = errors(reference, options.programs)
        rows.append({"group": reference.group, "name": reference.name, **found})
        group = reference.gpu if reference.group == "other_gpu" else reference.group
        groups[group].append(abs(found["cycles"] or 0))
        cells = (" " * 9 if each is None else f"{each:+9.1%}" for each in found.values())
        print(f"{reference.group:10}{reference.name:44}", *cells, flush=True)
    for group, each in groups.items():
        print(f"{group}: {len(each)} runs, mean {statistics.mean(each):.1%}, worst {max(each):.1%}")
    if options.csv:
        write_csv(options.csv, rows)


if __name__ == "__main__":
    main()
