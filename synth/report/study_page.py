"""A study's report, and its figures as files."""

from collections.abc import Iterator, Sequence
from statistics import fmean, geometric_mean
from typing import Any

from rich.text import Text

from synth.report import accuracy_charts, behaviour_charts, design_charts, studies
from synth.report.accuracy_charts import simulator_name
from synth.report.canvas import Canvas, grouped, styles
from synth.report.page import Chapter, page
from synth.report.terminal import notes, remark, section, table
from synth.report.units import plural
from synth.workflow.machines import describe_gpu
from synth.workflow.study_results import Findings, Row, with_references

_FIGURES = "figures"
_MOST_ROWS, _MOST_FAILURES = 120, 50


def study_files(result: Findings) -> dict[str, str | bytes]:
    report = _Report(result)
    text = page(result.title, report.subtitle(), [*report.headlines()], report.chapters(), _FIGURES)
    files: dict[str, str | bytes] = {"report.html": text}
    for chart in report.canvas.charts:
        files[f"{_FIGURES}/{chart.name}.svg"] = chart.svg
        files[f"{_FIGURES}/{chart.name}.pdf"] = chart.pdf or b""
    return files


class _Report:
    def __init__(self, result: Findings) -> None:
        self.result, self.canvas = result, Canvas(with_pdf=True)
        self.rows = [each for each in result.rows if each.status == "ok"]
        self.looks = styles(each.workload for each in result.rows)
        self.machines = {each.machine for each in result.baselines}

    def subtitle(self) -> str:
        evaluators = dict.fromkeys(simulator_name(each.evaluator) for each in self.result.rows)
        gpus = ", ".join(each.gpu for each in self.result.baselines)
        swept = ", ".join(self.result.baselines[0].settings)
        return f"On {gpus}{swept and f', sweeping {swept}'}. Evaluated by {', '.join(evaluators)}."

    def headlines(self) -> Iterator[tuple[str, str]]:
        yield f"{len(self.looks):,}", "Workloads"
        yield f"{self.result.machines:,}", "Machines"
        whole = len(self.result.rows)
        yield f"{len(self.rows):,}" + f" of {whole:,}" * (len(self.rows) < whole), "Evaluations"
        proxies: list[Any] = [each for each in self.result.agreements if each.proxy]
        if proxies := [each for each in proxies if each.evaluator == "gpgpusim"] or proxies:
            reduction = geometric_mean(each.instruction_reduction for each in proxies)
            yield studies.times(reduction), "Proxies' reduction (geometric mean)"
            yield f"{fmean(each.mean_ipc_error for each in proxies):.2%}", "Their mean IPC error"
            if taus := [each.kendall_tau for each in proxies if each.kendall_tau is not None]:
                yield f"{min(taus):.2f}", "Their lowest Kendall's tau"

    def chapters(self) -> Iterator[Chapter]:
        titled = {
            "Failures": self._failures,
            "Error against speed-up": self._errors,
            "Original against proxy": self._proxies,
            "Models against simulation": self._models,
            "Sweeps": self._sweeps,
            "Rank agreement": self._ranks,
            "Workloads": self._workloads,
            "Machines": self._machines,
            "Results": self._results,
        }
        return (Chapter(title, [*filter(None, parts())]) for title, parts in titled.items())

    def _failures(self) -> Iterator[Any]:
        failed = (each for each in self.result.rows if each.status != "ok")
        causes = [*grouped(failed, lambda row: (row.workload, row.status, row.error or "")).items()]
        if causes:
            yield Text("These evaluations are missing from every figure and mean.", "bold red")
            yield table(
                ("Workload", "Status", "Machine", "Cause"),
                (
                    (workload, status, _some_machines(rows), error)
                    for (workload, status, error), rows in causes[:_MOST_FAILURES]
                ),
            )
            yield remark("`jobs.csv` has every job, and where its output is.")

    def _errors(self) -> Iterator[Any]:
        if scored := [each for each in self.result.agreements if each.proxy]:
            accuracy_charts.draw_error_against_speedup(self.canvas, scored, self.looks)
            yield self.canvas.take()
            yield studies.agreements_table(scored)
            yield remark(
                "A proxy is named by its method, and by its error bound or its fixed cut. It is "
                f"made once, for {self.result.baselines[0].gpu}, and runs unchanged on every "
                "machine. The reduction is in thread instructions, and counts warm-up as cost."
            )
        elif self.result.proxies:
            yield studies.proxies_table(self.result)
            yield remark("No original was simulated. A cut error is against a much larger proxy.")
        if missed := [*studies.shortfalls(self.result)]:
            yield section("Proxies that miss their bounds", *missed)

    def _compared(self, subject: str) -> Iterator[Any]:
        pairs = [(a, b) for a, b in with_references(self.rows) if b and a.subject == subject]
        accuracy_charts.draw_metrics(self.canvas, pairs, self.looks)
        if pairs:
            yield remark("A point is one run on one machine. On the diagonal, the two agree.")
            yield self.canvas.take()

    def _proxies(self) -> Iterator[Any]:
        return self._compared("proxy")

    def _models(self) -> Iterator[Any]:
        yield from self._compared("profile")
        if models := [each for each in self.result.agreements if not each.proxy]:
            yield studies.agreements_table(models)

    def _sweeps(self) -> Iterator[Any]:
        by_gpu = grouped(self.rows, lambda row: row.gpu)
        for name in self.result.baselines[0].settings:
            for baseline in self.result.baselines:
                if name in design_charts.swept_keys(rows := by_gpu.get(baseline.gpu, [])):
                    design_charts.draw_sweep(self.canvas, rows, baseline, name)
            if charts := self.canvas.take():
                yield section(f"Against {name}")
                yield charts

    def _ranks(self) -> Iterator[Any]:
        accuracy_charts.draw_ranks(self.canvas, self.result.agreements)
        if any(each.kendall_tau is not None for each in self.result.agreements):
            yield remark(
                "Kendall's tau-b is 1 if two orders of the machines agree, and -1 if one is the "
                "other reversed. Times within 1% are ties, and share a rank. The fastest is first."
            )
            yield self.canvas.take() or table(
                ("Workload", "Evaluator", "Proxy", ">Kendall's tau"),
                (
                    (each.workload, each.evaluator, each.proxy or "", f"{each.kendall_tau:.3f}")
                    for each in self.result.agreements
                    if each.kendall_tau is not None
                ),
            )

    def _typical(self, rows: Sequence[Row]) -> list[Row]:
        """One row for each workload on each GPU's baseline."""
        there = (each for each in rows if each.machine in self.machines)
        groups = grouped(there, lambda row: (row.workload, row.gpu)).values()
        return [*map(design_charts.most_trusted, groups)]

    def _workloads(self) -> Iterator[Any]:
        if mixes := {each.workload: each.mix for each in self.result.workloads}:
            yield studies.workloads_table(self.result)
            behaviour_charts.draw_mix(self.canvas, mixes)
        simulated: list[Any] = self._typical(
            [each for each in self.rows if each.subject != "profile"]
        )
        for baseline in self.result.baselines:
            rows = [each for each in simulated if each.gpu == baseline.gpu]
            if runs := {r.workload: (r.warp_instructions, r.stalls) for r in rows if r.stalls}:
                behaviour_charts.draw_stalls(self.canvas, runs, baseline.machine)
            if work := {each.workload: behaviour_charts.work_of(each) for each in rows}:
                behaviour_charts.draw_roofline(
                    self.canvas, work, mixes, baseline.parameters, baseline.machine
                )
        yield self.canvas.take()

    def _machines(self) -> Iterator[Any]:
        described = ((each, describe_gpu(each.parameters)) for each in self.result.baselines)
        yield table(
            ("Machine", ">SMs", ">Clock (MHz)", ">L2 (MiB)", ">DRAM (GB/s)"),
            (
                (
                    baseline.machine,
                    str(gpu.sms),
                    f"{gpu.clock_mhz:,.0f}",
                    f"{gpu.l2_bytes / 2**20:.3g}",
                    f"{gpu.dram_bytes_per_second / 1e9:,.0f}",
                )
                for baseline, gpu in described
            ),
        )
        yield from notes(self.result.notes)
        if self.result.baselines[0].settings:
            yield remark("Of each GPU's swept machines, this is the one most like it.")
        if len(self.machines) > 1 and (rows := self._typical(self.rows)):
            design_charts.draw_machines(self.canvas, rows, "ipc", "IPC")
            design_charts.draw_machines(self.canvas, rows, "microseconds", "Time (µs)")
            yield self.canvas.take()
            yield remark("Of the original where it ran, or else of a proxy, or else of a model.")

    def _results(self) -> Iterator[Any]:
        rows: Sequence[Row] = self.result.rows
        if len(rows) > _MOST_ROWS:
            rows = [each for each in rows if each.machine in self.machines][:_MOST_ROWS]
        yield studies.rows_table(rows)
        whole = plural(len(self.result.rows), "row")
        yield remark(f"`results.csv` and `results.json` have all {whole}, with every metric.")


def _some_machines(rows: Sequence[Row]) -> str:
    first, *others = dict.fromkeys(each.machine for each in rows)
    return first + f" and {len(others):,} more" * bool(others)
