"""A study as tables, for the terminal and for its report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from synth.report.columns import long_table
from synth.report.terminal import heading, notes, remark, section, table
from synth.report.units import count, plural
from synth.workflow.study_results import Agreement, Findings, JobReport, Row, Studied

_SHOWN_ROWS, _SHOWN_FAILURES = 40, 10


def job_line(job: JobReport, ended: int, total: int) -> str:
    return f"[{ended:,}/{total:,}] {job.label}" + f": {job.status}" * bool(job.error)


def studied_view(result: Studied) -> Group:
    statuses = Counter(each.status for each in result.jobs)
    tally = ", ".join(f"{number:,} {status}" for status, number in statuses.items())
    detail = f"{plural(result.machines, 'machine')}, {plural(len(result.jobs), 'job')}: {tally}"
    parts: list[RenderableType] = [heading(result.title, detail), *notes(result.notes)]
    if result.dry_run:
        rows = ((each.key[:12], each.status, each.label) for each in result.jobs)
        return Group(*parts, section("Jobs", long_table(("Key", "Status", "Job"), rows)))
    if len(result.rows) <= _SHOWN_ROWS:
        parts.append(section("Results", rows_table(result.rows)))
    if result.agreements:
        parts.append(section("Against the originals", agreements_table(result.agreements)))
    if warnings := [*shortfalls(result)]:
        parts.append(section("Proxies that miss their bounds", *warnings))
    if failures := result.failures:
        parts.append(section("Failed", *_failures(failures)))
    assert result.folder
    return Group(*parts, "", Text(f"Wrote {result.folder / 'report.html'} and results.csv."))


def _failures(jobs: Sequence[JobReport]) -> Iterator[Text]:
    for job in jobs[:_SHOWN_FAILURES]:
        yield Text(f"{job.label}: {job.error}")
        if job.log:
            yield remark(f"Its output is in {job.log}")
    if left := len(jobs[_SHOWN_FAILURES:]):
        yield remark(f"{left:,} more are in jobs.csv.")


def shortfalls(result: Findings) -> Iterator[Text]:
    """As measured against the original, or else as its search saw it."""
    scored = {(each.workload, each.proxy) for each in result.agreements}
    for each in result.agreements:
        if each.machines_met is not None and (missed := each.machines - each.machines_met):
            where = f", on {missed:,} of {each.machines:,} machines" * (each.machines > 1)
            yield Text(
                f"{each.workload} [{each.proxy}], {each.evaluator}{where}: it is "
                f"{each.instruction_reduction:,.2f}x smaller, and its IPC error is "
                f"{'up to ' * (each.machines > 1)}{each.worst_ipc_error:.2%}."
            )
    for proxy in result.proxies:
        if proxy.shortfall and (proxy.workload, proxy.proxy) not in scored:
            yield Text(f"{proxy.workload} [{proxy.proxy}]: {proxy.shortfall}.")


def rows_table(rows: Sequence[Row]) -> RenderableType:
    return _filled_table(
        {
            "Workload": row.workload,
            "Machine": row.machine,
            "Evaluator": row.evaluator,
            "Of": f"proxy ({row.proxy})" if row.proxy else row.subject,
            ">Cycles": row.status if row.cycles is None else f"{row.cycles:,.0f}",
            ">IPC": _shown(row.ipc, ",.1f"),
            ">IPC error": _shown(row.ipc_error, ".2%"),
            ">L1 hits": _shown(row.l1_hit_rate, ".1%"),
            ">L2 hits": _shown(row.l2_hit_rate, ".1%"),
            "Bottleneck": f"{row.bottleneck}, {row.limit}" if row.bottleneck else "",
        }
        for row in rows
    )


def agreements_table(agreements: Sequence[Agreement]) -> RenderableType:
    return _filled_table(
        {
            "Workload": each.workload,
            "Evaluator": each.evaluator,
            "Proxy": each.proxy or "",
            ">Reduction": times(each.instruction_reduction),
            ">Speed-up": times(each.speedup),
            ">Mean IPC\nerror": f"{each.mean_ipc_error:.2%}",
            ">Worst": f"{each.worst_ipc_error:.2%}",
            ">Met on\nmachines": f"{each.machines_met} of {each.machines}" * bool(each.proxy),
            ">Kendall's\ntau": _shown(each.kendall_tau, ".3f"),
        }
        for each in agreements
    )


def workloads_table(result: Findings) -> RenderableType:
    return _filled_table(
        {
            "Workload": each.workload,
            "Compiler": each.compiler,
            ">Kernels": f"{each.kernels:,}",
            ">Launches": f"{each.launches:,}",
            ">Thread\ninstructions": count(each.thread_instructions),
            ">Warp\ninstructions": count(each.warp_instructions),
            ">Lanes\na warp": f"{each.thread_instructions / each.warp_instructions:.1f}",
        }
        for each in result.workloads
    )


def proxies_table(result: Findings) -> RenderableType:
    return _filled_table(
        {
            "Workload": each.workload,
            "Proxy": each.proxy,
            ">Reduction": times(each.instruction_reduction),
            ">Cut error": f"{each.cut_error:.2%}",
            "Folder": each.folder,
        }
        for each in result.proxies
    )


def _filled_table(rows: Iterator[dict[str, str]]) -> RenderableType:
    """It leaves out the columns that are empty."""
    cells = [*rows]
    columns = [name for name in (cells[0] if cells else ()) if any(row[name] for row in cells)]
    return table(columns, ([row[name] for name in columns] for row in cells))


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def times(factor: float | None) -> str:
    return "" if factor is None else f"{factor:,.1f}x"
