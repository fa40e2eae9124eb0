"""Times GPGPU-Sim and the built-in simulator on each reference, one after the other.

python benchmarks/race.py [NAME...] [--group GROUP] [--programs FOLDER] [--csv FILE]

GPGPUSIM_ROOT and CUDA_INSTALL_PATH name the simulator. Ours is one thread's CPU time from reading
the PTX to the last cycle, emulation included, and the middle one of three runs.
"""

import statistics
import time
import timeit
from pathlib import Path

from record import built, run
from references import chooser, is_chosen, read_references, replayer, write_csv

from synth.external.gpgpusim import GpgpuSim


def main() -> None:
    parser = chooser(__doc__)
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()
    rows: list[dict[str, object]] = []
    ratios = []
    for reference in read_references():
        if not is_chosen(reference, options) or not reference.cycles:
            continue
        simulator = GpgpuSim.find()
        with built(reference, simulator, options.programs) as program:
            theirs = run(reference, simulator, program, options.programs).cpu_seconds
        assert theirs
        with replayer(reference, options.programs) as replay:
            times = timeit.repeat(lambda: replay(1), "gc.enable()", time.process_time, 3, 1)
        ours = statistics.median(times)
        ratios.append(theirs / ours)
        rows.append(
            {
                "name": reference.name,
                "thread_instructions": reference.thread_instructions,
                "gpgpusim_seconds": round(theirs, 1),
                "builtin_seconds": round(ours, 3),
                "ratio": round(theirs / ours),
            }
        )
        print(*rows[-1].values(), flush=True)
        if options.csv:
            write_csv(options.csv, rows)
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}x, least {min(ratios):.0f}x")


if __name__ == "__main__":
    main()
