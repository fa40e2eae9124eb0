"""The call that runs a study."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from synth.errors import UsageError
from synth.report.slugs import Slugs
from synth.study.dispatch import dispatch, stored_endings
from synth.study.executors import chosen_executor
from synth.study.jobs import Ending, Job
from synth.study.plan import Plan
from synth.study.publishing import claim, publish, store_in
from synth.study.store import Store
from synth.workflow.study_results import Baseline, Characterized, JobReport, Shrunk, Studied
lazy from synth.study.rows import agreements, rows_of

type OnJob = Callable[[JobReport, int, int], None]
"""Is given a job that has ended, how many have in all, and how many the study has."""


def run_study(
    study: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    slurm: bool = False,
    dry_run: bool = False,
    on_job: OnJob | None = None,
) -> Studied:
    """Runs what `output` does not hold yet of the study's jobs, and writes the results there.

    They run `jobs` at a time on this machine, or on the workers of the Dask `scheduler`, or in
    `jobs` Slurm jobs. A job that fails raises nothing: it is among the result's `failures`.
    """
    if output is None and not dry_run:
        raise UsageError("a study needs a folder for its results, as in `-o DIR`")
    plan, folder = Plan(Path(study)), None if output is None else Path(output)
    executor = chosen_executor(jobs, scheduler, plan.study.slurm if slurm else None)
    store = store_in(folder) if folder else None
    endings = stored_endings(plan.jobs.values(), store) if store else {}

    def report(job: Job) -> JobReport:
        status, record, error = endings.get(job.key) or Ending("pending")
        log = store.log(job.key) if store and error else None
        return JobReport(
            key=job.key,
            label=job.label,
            status=status,
            cpu_seconds=round(record.cpu_seconds, 4) if record else None,
            error=error,
            log=log if log and log.is_file() and log.stat().st_size else None,
        )

    def announce(job: Job) -> None:
        if on_job:
            on_job(report(job), len(endings), len(plan.jobs))

    started = time.perf_counter()
    if store and not dry_run and len(endings) < len(plan.jobs):
        with executor as running:
            claim(store)
            started = time.perf_counter()
            dispatch(plan.jobs, endings, store, running, announce)
    result = Studied(
        job_seconds=time.perf_counter() - started,
        title=plan.title,
        folder=folder,
        dry_run=dry_run,
        machines=len(plan.designs.all),
        notes=tuple(plan.designs.notes()),
        jobs=tuple(map(report, plan.jobs.values())),
    )
    return _published(result, plan, endings, store) if store and not dry_run else result


def _published(result: Studied, plan: Plan, endings: Mapping[str, Ending], store: Store) -> Studied:
    workloads, proxies, copies, slug = [], [], {}, Slugs()
    for each in plan.workloads:
        home = f"workloads/{slug(each.name)}"
        if record := endings[each.profile].record:
            workloads.append(Characterized(workload=each.name, folder=home, **record.result))
            copies[home] = store.files(each.profile)
        inner = Slugs()
        for variant, key in each.proxies.items():
            if record := endings[key].record:
                place = f"{home}/{inner(variant.name)}"
                names = {"workload": each.name, "proxy": variant.name, "folder": place}
                proxies.append(Shrunk.model_validate(names | record.result))
                copies[place] = store.files(key)
    baselines = (
        Baseline(
            gpu=each.gpu, machine=each.name, settings=each.settings, parameters=each.machine.gpu
        )
        for each in map(plan.designs.baseline, plan.study.gpus)
    )
    rows = rows_of(plan, endings, store)
    findings = {
        "baselines": tuple(baselines),
        "workloads": tuple(workloads),
        "proxies": tuple(proxies),
        "agreements": tuple(agreements(rows)),
        "rows": tuple(rows),
    }
    result = result.model_copy(update=findings)
    publish(result, store.folder.parent, copies)
    return result
