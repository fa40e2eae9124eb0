"""Hands each unfinished job to an executor once the jobs that it needs have ended."""

import itertools
import queue
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future

from synth.errors import ToolError
from synth.study.inputs import package_digest
from synth.study.jobs import Ending, Job
from synth.study.runner import perform
from synth.study.store import Store

_BATCH = 50


def stored_endings(jobs: Iterable[Job], store: Store) -> dict[str, Ending]:
    return {job.key: Ending("stored", record) for job in jobs if (record := store.get(job.key))}


def dispatch(
    jobs: Mapping[str, Job],
    endings: dict[str, Ending],
    store: Store,
    executor: Executor,
    on_ending: Callable[[Job], None],
) -> None:
    """Adds to `endings` those of all the other jobs."""
    left = [job for job in jobs.values() if job.key not in endings]
    dependents = defaultdict(list)
    for job in left:
        for key in job.task.needs:
            dependents[key].append(job)
    returned: queue.SimpleQueue[Future[list[Ending]]] = queue.SimpleQueue()
    batches: dict[Future[list[Ending]], tuple[Job, ...]] = {}

    def submit_ready(candidates: Iterable[Job]) -> None:
        ready = [
            job
            for job in {each.key: each for each in candidates}.values()
            if job.key not in endings and all(key in endings for key in job.task.needs)
        ]
        for batch in _batches(ready):
            future = executor.submit(perform, store, package_digest(), batch)
            batches[future] = batch
            future.add_done_callback(returned.put)

    def end(job: Job, ending: Ending) -> None:
        endings[job.key] = ending
        on_ending(job)
        for each in dependents[job.key] if not ending.record else ():
            if each.key not in endings:
                why = f"{job.label}: {ending.error}" if ending.status != "skipped" else ending.error
                end(each, Ending("skipped", error=why))

    submit_ready(left)
    while batches:
        batch = batches.pop(future := returned.get())
        for job, ending in zip(batch, _endings(future, len(batch)), strict=True):
            end(job, ending)
        submit_ready(each for job in batch for each in dependents[job.key])


def _batches(jobs: list[Job]) -> Iterator[tuple[Job, ...]]:
    yield from ((job,) for job in jobs if not job.task.is_brief)
    yield from itertools.batched((job for job in jobs if job.task.is_brief), _BATCH, strict=False)


def _endings(future: Future[list[Ending]], count: int) -> list[Ending]:
    if future.cancelled():
        raise ToolError("the Dask scheduler was lost; finished jobs are kept, so run it again")
    if error := future.exception():
        return [Ending("failed", error=f"its worker failed: {error!r}")] * count
    return future.result()
