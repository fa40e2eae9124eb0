"""Where jobs run: on this machine, on a Dask scheduler's workers, or on Slurm through Dask."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

lazy import distributed

from synth.errors import ToolError, UsageError
from synth.study.runner import Runner, this_threads_runner
lazy from synth.study.slurm import slurm_cluster

_CONNECT_SECONDS = 20


def chosen_executor(
    jobs: int | None, scheduler: str | None, slurm: Mapping[str, Any] | None
) -> AbstractContextManager[Executor]:
    """Checks the choice now. Nothing starts until the context is entered."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"the number of jobs at a time must be at least 1, not {jobs}")
    if scheduler is None and slurm is None:
        return _local(jobs or os.process_cpu_count() or 1)
    if scheduler is not None and (slurm is not None or jobs):
        raise UsageError("a scheduler has its own workers, so it takes neither --jobs nor --slurm")
    if not all(map(importlib.util.find_spec, ("distributed", "dask_jobqueue"))):
        raise ToolError("Dask is missing: in the clone, run `pip install '.[cluster]'`")
    return _dask(scheduler) if slurm is None else _slurm(slurm, jobs or 1)


@contextlib.contextmanager
def _local(count: int) -> Iterator[Executor]:
    runners: list[Runner] = []
    is_ending = False

    def enlist() -> None:
        runners.append(runner := this_threads_runner())
        if is_ending:
            runner.retire()

    pool = ThreadPoolExecutor(count, initializer=enlist)
    try:
        yield pool
    finally:
        is_ending = True
        pool.shutdown(wait=False, cancel_futures=True)
        for runner in runners:
            runner.retire()
        pool.shutdown()
        for runner in runners:
            runner.stop()


@contextlib.contextmanager
def _dask(scheduler: Any) -> Iterator[Executor]:
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


@contextlib.contextmanager
def _slurm(table: Mapping[str, Any], count: int) -> Iterator[Executor]:
    with slurm_cluster(table, count) as cluster, _dask(cluster) as executor:
        yield executor
