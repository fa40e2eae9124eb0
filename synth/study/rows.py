"""Joins the jobs' results into rows, and compares proxies and models with their originals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, geometric_mean
from typing import Any

from synth.proxy.manifest import Manifest, load_manifest
from synth.study.agreement import kendall_tau, ranks
from synth.study.jobs import Ending
from synth.study.plan import Cell, Plan
from synth.study.store import Store
from synth.workflow.study_results import MODELS, Agreement, Row, with_references


def rows_of(plan: Plan, endings: Mapping[str, Ending], store: Store) -> list[Row]:
    manifests = {
        (each.name, variant.name): load_manifest(store.files(key))
        for each in plan.workloads
        for variant, key in each.proxies.items()
        if endings[key].record
    }
    rows = [_row(cell, endings[cell.job]) for cell in plan.cells]
    return [
        _compared(row, original, manifests.get((row.workload, row.proxy or "")))
        if original
        else row
        for row, original in with_references(rows)
    ]


def _row(cell: Cell, ending: Ending) -> Row:
    design, variant = cell.design, cell.variant
    fields: dict[str, Any] = {"status": ending.status, "error": ending.error}
    if ending.record:
        fields = ending.record.result | {"status": "ok"}
        fields["microseconds"] = fields["cycles"] / design.clock_mhz
        if own := fields.get("proxy_thread_instructions"):
            fields["instruction_reduction"] = fields["thread_instructions"] / own
    if variant:
        fields |= {"proxy": variant.name, "method": variant.method, "max_error": variant.max_error}
    return Row(
        workload=cell.workload,
        gpu=design.gpu,
        machine=design.name,
        settings=design.settings,
        evaluator=cell.evaluator,
        subject="profile" if cell.evaluator in MODELS else "proxy" if variant else "original",
        **fields,
    )


def _compared(row: Any, original: Any, manifest: Manifest | None) -> Row:
    """Both rows have their figures."""
    more = {
        "ipc_error": abs(row.ipc / original.ipc - 1),
        "cycle_error": abs(row.cycles / original.cycles - 1),
    }
    if manifest:
        more["raw_ipc_error"] = abs(row.raw_ipc / original.ipc - 1)
        more["instruction_reduction"] = original.thread_instructions / row.proxy_thread_instructions
        error = more["raw_ipc_error" if manifest.match == "raw" else "ipc_error"]
        more["met"] = not manifest.shortfall(error, more["instruction_reduction"])
    if row.simulator_seconds and original.simulator_seconds:
        more["speedup"] = original.simulator_seconds / row.simulator_seconds
    compared: Row = row.model_copy(update=more)
    return compared


def agreements(rows: Sequence[Row]) -> Iterator[Agreement]:
    groups: dict[object, list[Any]] = defaultdict(list)
    for row, original in with_references(rows):
        if original:
            groups[row.workload, row.series].append((row, original))
    for pairs in groups.values():
        own, originals = zip(*pairs, strict=True)
        times = [[each.microseconds for each in side] for side in (originals, own)]
        errors = [each.ipc_error for each in own]
        yield Agreement(
            workload=own[0].workload,
            evaluator=own[0].evaluator,
            proxy=own[0].proxy,
            reference=originals[0].evaluator,
            machines=len(pairs),
            mean_ipc_error=fmean(errors),
            worst_ipc_error=max(errors),
            instruction_reduction=_typical([each.instruction_reduction for each in own]),
            speedup=_typical([each.speedup for each in own]),
            machines_met=sum(each.met for each in own) if own[0].proxy else None,
            kendall_tau=kendall_tau(*times),
            ranks=tuple(zip(*map(ranks, times), strict=True)),
        )


def _typical(factors: list[Any]) -> float | None:
    return geometric_mean(factors) if all(factors) else None
