"""Times GPGPU-Sim and then us on each reference, in CPU seconds.

python benchmarks/race.py [NAME...] [--group GROUP] [--programs FOLDER] [--functional] [--csv FILE]

GPGPUSIM_ROOT and CUDA_INSTALL_PATH name the simulator. Its timing mode races our simulator, on one
thread, from reading the PTX to the last cycle. With `--functional`, its functional mode races our
profiler: both the API's call, without the host program's own work, and the whole command. Each of
our figures is the middle one of three runs.
"""

import contextlib
import os
import re
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from record import built, run
from references import Reference, chooser, is_chosen, read_references, replayer, update_csv
from speed import probe

import synth
from synth.external.gpgpusim import GpgpuSim
from synth.external.logged_run import run_logged
from synth.external.run_folder import make_run_folder
from synth.external.setups import setup_for

_RUNS = 3


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, "gc.enable()", time.process_time, _RUNS, 1))


def timing_race(
    reference: Reference, simulator: GpgpuSim, program: Path, folder: Path | None
) -> dict[str, object]:
    theirs = run(reference, simulator, program, folder).cpu_seconds
    assert theirs
    with replayer(reference, folder) as replay:
        ours = median_seconds(lambda: replay(1))
    return {
        "thread_instructions": reference.thread_instructions,
        "gpgpusim_seconds": round(theirs, 1),
        "builtin_seconds": round(ours, 3),
        "ratio": round(theirs / ours),
    }


def functional_run(
    reference: Reference, simulator: GpgpuSim, program: Path, scratch: Path
) -> tuple[int, float]:
    """The thread instructions that it reports, and its CPU seconds."""
    config, log = setup_for(simulator, reference.gpu, {}).config, scratch / "log"
    folder = make_run_folder(scratch / "mirror", config, {"gpgpu_ptx_sim_mode": 1})
    command = [str(program), *reference.args]
    status, seconds = run_logged(command, folder, simulator.environment(scratch), log)
    counts = re.findall(rb"Done functional simulation \((\d+) instructions", log.read_bytes())
    if status or not counts:
        raise SystemExit(f"{reference.name} failed on GPGPU-Sim, with status {status}")
    return int(counts[-1]), seconds


def functional_race(
    reference: Reference, simulator: GpgpuSim, program: Path, folder: Path | None
) -> dict[str, object]:
    with (
        contextlib.chdir(folder or "."),
        tempfile.TemporaryDirectory() as scratch,
        Path(os.devnull).open("w") as nowhere,
    ):
        counted, theirs = functional_run(reference, simulator, program, Path(scratch))
        output, args = Path(scratch, "profile.json"), reference.args
        ours = median_seconds(
            lambda: synth.profile_program(program, output, args=args, stdout=nowhere)
        )
        words = ["profile", str(program), "-o", str(output), "--", *args]
        whole = statistics.median(
            probe(Path.cwd(), {"words": words})["cpu_seconds"] for _ in range(_RUNS)
        )
        instructions = synth.show(output).thread_instructions
    return {
        "thread_instructions": instructions,
        "gpgpusim_instructions": counted,
        "gpgpusim_seconds": round(theirs, 1),
        "call_seconds": round(ours, 2),
        "ratio": round(theirs / ours),
        "command_seconds": whole,
        "command_ratio": round(theirs / whole),
    }


def main() -> None:
    parser = chooser(__doc__)
    parser.add_argument("--functional", action="store_true")
    parser.add_argument("--csv", type=Path, default=Path(os.devnull))
    options = parser.parse_args()
    race, ratios = functional_race if options.functional else timing_race, []
    for reference in read_references():
        if is_chosen(reference, options) and (reference.cycles or options.functional):
            simulator = GpgpuSim.find()
            with built(reference, simulator, options.programs) as program:
                figures = race(reference, simulator, program, options.programs)
            update_csv(options.csv, {"name": reference.name}, figures)
            ratios.append(figures["ratio"])
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}x, least {min(ratios):.0f}x")


if __name__ == "__main__":
    main()
