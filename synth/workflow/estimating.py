"""The call that gives an original's figures from a simulator's logs of its proxy."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from synth.errors import FormatError, LogError, OutputError, UsageError
from synth.external.jobs import Job, find_jobs, job_of
from synth.external.log import Log
from synth.external.log_options import differences, machine_options
from synth.external.stats import Statistic, load_statistics
from synth.proxy.manifest import FILE_NAME
from synth.workflow.counters import estimate_counters
from synth.workflow.estimate_csv import estimates_csv
from synth.workflow.estimates import Estimate, Estimated, LengthCheck, Unused
from synth.workflow.original import Original
from synth.workflow.proxy_log import ForeignLogError, read_proxy_log
from synth.writing import write_whole
lazy from synth.workflow.options import StrPath


class _Run(NamedTuple):
    estimate: Estimate
    log: Log
    bound: float


def estimate(
    proxy: StrPath,
    logs: StrPath | Iterable[StrPath],
    *,
    stats: StrPath | None = None,
    output: StrPath | None = None,
    by_kernel: bool = False,
) -> Estimated:
    """`proxy` is a proxy's folder, or a folder of them. `output` is a CSV file to write.

    A log that is named must give an estimate. In a folder of logs, such as a `sim_run_*` tree, the
    unusable ones are listed in `refused`, and those of other programs in `skipped`.
    """
    paths = [Path(logs)] if isinstance(logs, str | os.PathLike) else list(map(Path, logs))
    if not paths:
        raise UsageError("no log was given")
    proxies = _proxies(Path(proxy))
    statistics = load_statistics(Path(stats)) if stats else []
    runs: list[_Run] = []
    unused: list[tuple[Job, Exception]] = []
    for path in paths:
        for job in find_jobs(path) if path.is_dir() else [job_of(path)]:
            if output and Path(output).resolve() == job.log.resolve():
                raise OutputError(f"cannot write {output}: it is one of the logs")
            try:
                runs.append(_run(job, proxies, statistics))
            except (LogError, FormatError) as error:
                if job.log == path:
                    raise
                unused.append((job, error))
    result = _gathered(runs, unused, paths)
    if output:
        table = estimates_csv(result, by_kernel)
        write_whole({Path(output): table.encode(errors="surrogateescape")})
    return result


def _proxies(folder: Path) -> dict[Path, Original]:
    inner = [] if (folder / FILE_NAME).exists() else sorted(folder.glob(f"*/{FILE_NAME}"))
    return {each: Original.load(each) for each in [file.parent for file in inner] or [folder]}


def _run(job: Job, proxies: dict[Path, Original], statistics: Sequence[Statistic]) -> _Run:
    read = read_proxy_log(job.log, proxies)
    totals, manifest = read.estimate(), read.original.manifest
    made = Estimate(
        **dict(totals),
        **vars(job),
        simulator=read.log.simulator,
        proxy=manifest.id,
        program=manifest.program,
        arguments=manifest.arguments,
        length=read.length,
        stats=estimate_counters(read, totals, statistics),
    )
    return _Run(made, read.log, manifest.max_error)


def _gathered(
    runs: Sequence[_Run], unused: Sequence[tuple[Job, Exception]], paths: Sequence[Path]
) -> Estimated:
    # A job that died before the proxy printed anything is known only by its app.
    apps = {each.estimate.app for each in runs} - {None}
    refused: list[Unused] = []
    skipped: list[Unused] = []
    for job, error in unused:
        is_foreign = isinstance(error, ForeignLogError) and job.app not in apps
        (skipped if is_foreign else refused).append(Unused(**vars(job), reason=str(error)))
    if not runs:
        reasons = "".join(f"\n  {each.reason}" for each in [*refused, *skipped][:5])
        found = reasons or " there is no file named *.log or *.oJOBID"
        raise LogError(f"no log in {', '.join(map(str, paths))} gives an estimate:{found}")
    machines = _by_machine(runs)
    checks = tuple(filter(None, map(_length_check, machines)))
    first = max(machines[0], key=lambda each: each.estimate.length)
    return Estimated(
        **dict(first.estimate),
        runs=tuple(each.estimate for each in runs),
        length_checks=checks,
        lengths_agree=all(each.agree for each in checks) if checks else None,
        refused=tuple(refused),
        skipped=tuple(skipped),
        notes=() if checks else tuple(_uncompared(runs)),
    )


def _by_machine(runs: Sequence[_Run]) -> list[list[_Run]]:
    groups = defaultdict(list)
    for each in runs:
        options = frozenset(machine_options(each.log.options).items())
        groups[each.estimate.proxy, each.estimate.config, options].append(each)
    return list(groups.values())


def _length_check(runs: Sequence[_Run]) -> LengthCheck | None:
    by_length = sorted((each.estimate for each in runs), key=lambda each: each.length)
    short, long = by_length[0], by_length[-1]
    if short.length == long.length:
        return None
    difference = abs(short.ipc / long.ipc - 1)
    return LengthCheck(
        logs=(short.log, long.log),
        lengths=(short.length, long.length),
        ipc_difference=difference,
        bound=runs[0].bound,
        agree=difference <= runs[0].bound,
    )


def _uncompared(runs: Sequence[_Run]) -> Iterator[str]:
    first = runs[0].estimate
    for other in runs:
        if other.estimate.proxy == first.proxy and other.estimate.length != first.length:
            unlike = differences(other.log.options, runs[0].log.options) or ["another config"]
            yield f"The lengths were not compared, as {other.log.path} ran with {unlike[0]}."
            return
