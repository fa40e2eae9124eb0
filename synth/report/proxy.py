"""A proxy: its score, and what each lever cut."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from synth.proxy.manifest import Manifest, Representative
from synth.report.simulation import MEMORY, SPEED, WITH_LATENCY, rows
from synth.report.terminal import heading, metrics, notes, remark, section, table
from synth.report.units import count, decimal, plural, share
from synth.workflow.kernel_names import source_name
from synth.workflow.results import Scored, Synthesized


def scored_view(result: Scored) -> Group:
    manifest, runs = result.manifest, (result.original, result.estimate, result.proxy)
    summary = metrics(
        ("IPC error", f"{result.ipc_error:.2%}", "of the proxy's weighted estimate"),
        ("Reduction", _times(result.instruction_reduction), "in thread instructions, with warm-up"),
        ("Original IPC", f"{result.original.ipc:,.2f}", "thread instructions a cycle"),
        ("Estimated IPC", f"{result.estimated_ipc:,.2f}", f"{result.estimated_cycles:,.0f} cycles"),
        ("Raw IPC error", f"{result.raw_ipc_error:.2%}", "of the proxy's own IPC, with no weights"),
    )
    columns = ("", ">Original", ">Estimate", ">Proxy, unweighted")
    return Group(
        _heading(manifest, result.folder),
        section(
            f"Score on the {result.simulator} simulator, {result.original.gpu}",
            summary,
            _verdict(manifest, result.shortfall),
        ),
        section(
            "Original and proxy",
            table(columns, rows({**SPEED, **MEMORY, **WITH_LATENCY}, *runs)),
        ),
        *_checks(manifest),
        _levers(manifest),
        *notes([*result.original.notes, *_advice(result), *_remarks(manifest)]),
        _next_step(result.folder),
    )


def synthesized_view(result: Synthesized) -> Group:
    manifest = result.manifest
    unscored = "The original was not simulated; `synth score` compares the proxy with it."
    return Group(
        _heading(manifest, result.folder),
        _search(manifest, _verdict(manifest, result.shortfall)),
        _levers(manifest),
        *notes([unscored, *_on_substitutes(manifest, manifest.cut_error), *_remarks(manifest)]),
        _next_step(result.folder),
    )


def manifest_view(manifest: Manifest) -> Group:
    return Group(_search(manifest), _levers(manifest), *notes([*_remarks(manifest)]))


def _heading(manifest: Manifest, folder: Path) -> Text:
    command = shlex.join([manifest.program, *manifest.arguments])
    return heading(f"{command} -> {folder}", f"proxy {manifest.id}, {manifest.compiler}")


def _search(manifest: Manifest, *more: RenderableType) -> Group:
    summary = metrics(
        ("Cut error", f"{manifest.cut_error:.2%}", "in IPC, against a much larger proxy"),
        (
            "Reduction",
            _times(manifest.instruction_reduction),
            "in thread instructions, with warm-up",
        ),
        ("Original", f"{manifest.original_thread_instructions:,}", "thread instructions"),
        ("Proxy", f"{manifest.proxy_thread_instructions:,}", "thread instructions"),
    )
    title = f"Search on the built-in simulator, {manifest.gpu}"
    return Group(section(title, summary, *more), *_checks(manifest))


def _checks(manifest: Manifest) -> Iterator[Group]:
    errors = [(each.machine, f"{each.error:.2%}") for each in manifest.panel]
    if not errors and manifest.panel_error is not None:
        errors = [("A changed machine", f"{manifest.panel_error:.2%}")]
    if errors:
        yield section("Panel error, against a much larger proxy", table(("", ">"), errors))


def _verdict(manifest: Manifest, shortfall: str | None) -> Text:
    if shortfall:
        return Text(f"Not met: {shortfall}.", "bold red")
    which = "raw error" if manifest.match == "raw" else "error"
    return Text(f"Met: the {which} is within {manifest.max_error:.2%}.", "bold green")


def _levers(manifest: Manifest) -> Group:
    columns = ("Kernel", ">Launches", ">Blocks", ">SMs", ">Loop trips", ">Warm-ups", ">Of proxy")
    parts, total = manifest.representatives, manifest.proxy_thread_instructions
    dearest = max(parts, key=lambda each: each.thread_instructions)
    gains = ", ".join(
        f"{name} {_times(gain)}" for name, gain in manifest.gains.items() if gain != 1
    )
    limit = f"The next cheaper cut of {source_name(dearest.kernel)}: {dearest.limit}."
    return section(
        f"Levers, method {manifest.method}",
        table(columns, (_cuts(each, total) for each in parts)),
        remark("A row is a sampled launch. `a -> b, c` is a cut from a to the sizes b and c."),
        *([remark(f"What each gave: {gains}.")] if gains else []),
        *([remark(limit)] if dearest.limit else []),
    )


def _cuts(part: Representative, total: int) -> tuple[str, ...]:
    return (
        source_name(part.kernel),
        _cut(part.stands_for_launches, [1]),
        _cut(part.original_blocks, part.blocks),
        "one" if part.one_sm else "all",
        "-" if part.original_trips is None else _cut(part.original_trips, part.trips),
        str(part.warm_up_launches),
        share(part.thread_instructions, total),
    )


def _cut(original: float, sizes: Sequence[float]) -> str:
    if all(each == original for each in sizes):
        return f"{decimal(original)} kept"
    return f"{decimal(original)} -> {', '.join(dict.fromkeys(map(decimal, sizes)))}"


def _advice(result: Scored) -> Iterator[str]:
    manifest = result.manifest
    is_drawn = any(each.tables and not each.kept_bytes for each in manifest.representatives)
    if is_drawn and result.ipc_error > manifest.max_error >= manifest.cut_error:
        yield (
            "The cuts are within the bound, so the error is likely that of drawn data. "
            "--keep-data puts the program's own in its place."
        )
    yield from _on_substitutes(manifest, result.ipc_error)


def _on_substitutes(manifest: Manifest, error: float) -> Iterator[str]:
    if manifest.substitutions and error > manifest.max_error:
        yield "The error may be that of substitutes. --target native keeps the real opcodes."


def _remarks(manifest: Manifest) -> Iterator[str]:
    parts = manifest.representatives
    for check in manifest.panel:
        if check.error > 2 * manifest.max_error:
            yield (
                f"It is {check.error:.1%} off with {check.machine}. For changes of that kind, "
                "see that a longer run agrees, or shrink again for the changed machine."
            )
    if any(each.one_sm for each in parts):
        yield (
            "One SM stands for all where nothing beyond it limits a kernel. If your design changes "
            "how blocks are dealt to SMs, or what SMs share, use --all-sms."
        )
    if kept := sum(each.kept_bytes for each in parts):
        yield (
            f"This folder holds the program's own data: the proxy has {count(kept)} bytes that "
            "steer its kernels, and the profile may have more."
        )
    drawn = {
        ("table", "tables"): sum(each.tables for each in parts if not each.kept_bytes),
        ("branch", "branches"): sum(each.drawn_branches for each in parts),
        ("trip count", "trip counts"): sum(each.drawn_loops for each in parts),
        ("address", "addresses"): sum(each.drawn_addresses for each in parts),
    }
    if listed := ", ".join(plural(n, *nouns) for nouns, n in drawn.items() if n):
        yield f"Drawn from the profile's statistics, in place of data: {listed}."
    for kernel, uses in manifest.substitutions.items():
        replaced = ", ".join(f"{count(n)} {name}" for name, n in uses.items())
        yield f"Replaced in {source_name(kernel)}, for stock GPGPU-Sim: {replaced}."
    if manifest.target == "native":
        yield "It keeps the original's opcodes, and stock GPGPU-Sim may not run them."


def _next_step(folder: Path) -> Group:
    return Group("", Text(f"{folder / 'README.md'} says how to run the proxy and use its weights."))


def _times(factor: float) -> str:
    return f"{factor:,.2f}x" if factor < 10 else f"{factor:,.1f}x"
