"""Measures what running jobs costs: two workers against one, and the overhead of a model job.

python benchmarks/studies.py workers [--local]
python benchmarks/studies.py overhead [--dask]

Both need an otherwise idle machine with two cores, and take under a minute there.
"""

import argparse
import contextlib
import functools
import json
import os
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import synth
from synth.profile.file import load_profile

ROOT = Path(__file__).resolve().parents[1]


def write_study(folder: Path, evaluator: str, sweep: dict[str, range], workload: str) -> Path:
    lines = ['gpus = ["rtx2060"]', f'evaluators = ["{evaluator}"]', 'subjects = ["original"]']
    lines += [f"sweep.{key} = {list(values)}" for key, values in sweep.items()]
    path = folder / "study.toml"
    path.write_text("\n".join([*lines, f"workloads = [{{ {workload} }}]"]))
    return path


@contextlib.contextmanager
def workers(count: int, on_dask: bool) -> Iterator[dict[str, Any]]:
    """The options of `run_study` that choose them."""
    if not on_dask:
        yield {"jobs": count}
        return
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield {"scheduler": cluster.scheduler_address}


def timed(path: Path, output: Path, options: dict[str, Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    result = synth.run_study(path, output, **options)
    if result.failures:
        raise SystemExit(f"{result.failures[0].label}: {result.failures[0].error}")
    return result, time.perf_counter() - started


def two_against_one(folder: Path, on_dask: bool) -> None:
    """A first, short study profiles and builds, and starts Dask's processes for jobs."""
    workload = f'input = {json.dumps(str(ROOT / "workloads/stencil.cu"))}, args = ["384"]'
    seconds = {}
    for count in (1, 2):
        output = folder / str(count)
        with workers(count, on_dask) as options:
            for latencies in (range(90, 90 + count), range(100, 124)):
                path = write_study(folder, "built-in", {"dram.latency": latencies}, workload)
                result, whole = timed(path, output, options)
        seconds[count] = result.job_seconds, whole
        print(f"{count} worker(s): {result.job_seconds:.1f} s of jobs, {whole:.1f} s in all")
    if len({(folder / str(n) / "results.csv").read_bytes() for n in seconds}) > 1:
        raise SystemExit("the results differ")
    jobs, whole = (one / two for one, two in zip(*seconds.values(), strict=True))
    print(f"two are {jobs:.2f}x as fast in jobs, and {whole:.2f}x with planning and the report")


def overhead(folder: Path, on_dask: bool) -> None:
    """All that is not the model counts: starting, planning, sending, storing and the report."""
    workload = f"input = {json.dumps(str(ROOT / 'profiles/saxpy.json'))}"
    sweep = {"dram.latency": range(50, 150), "l2.latency": range(100, 200)}
    path = write_study(folder, "mwp-cwp", sweep, workload)
    with workers(1, on_dask) as options:
        before = sum(os.times()[:4])
        result, whole = timed(path, folder / "out", options)
        cpu = sum(os.times()[:4]) - before
    profile, gpu = load_profile(ROOT / "profiles/saxpy.json"), result.baselines[0].parameters
    predict = functools.partial(synth.predict, profile, gpu=gpu, model="mwp-cwp")
    model = min(timeit.repeat(predict, timer=time.process_time, number=200, repeat=2)) / 200
    count = len(result.rows)
    print(f"{count:,} jobs in {whole:.1f} s. The model alone takes {1e3 * model:.2f} ms.")
    print(f"overhead: {1e3 * (whole / count - model):.2f} ms a job by the clock")
    if not on_dask:
        print(f"overhead: {1e3 * (cpu / count - model):.2f} ms a job in CPU time of all processes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["workers", "overhead"])
    parser.add_argument("--local", action="store_true", help="workers: local ones, not Dask's")
    parser.add_argument("--dask", action="store_true", help="overhead: on a Dask worker")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="synth-") as scratch:
        if options.figure == "workers":
            two_against_one(Path(scratch), not options.local)
        else:
            overhead(Path(scratch), options.dask)


if __name__ == "__main__":
    main()
