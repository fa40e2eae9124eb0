"""A profile: its totals, then each kernel's traits and strata."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from synth.profile.schema import KernelProfile, Stratum
from synth.report.control_flow import flow_sections, listing_section
from synth.report.extent import Extent
from synth.report.memory import memory_sections
from synth.report.proxy import manifest_view
from synth.report.terminal import heading, metrics, notes, remark, section, table
from synth.report.units import count, plural, ratio, shape, share, size
from synth.workflow.results import Profiled
from synth.workflow.tools import Shown, ShownKernel, show

_KERNELS_IN_DETAIL = 3


def profiled_view(result: Profiled) -> Group:
    command = shlex.join(["synth", "show", str(result.path)])
    written = [Text(f"\nWrote the profile. `{command}` prints it.")] if result.path else []
    return Group(*_summary(show(result.profile), Extent()), *notes(result.notes), *written)


def shown_view(result: Shown, extent: Extent, drawing: Path | None = None) -> Group:
    parts = [*_summary(result, extent)]
    if result.manifest:
        parts.append(manifest_view(result.manifest))
    detailed = result.kernels if extent.everything else result.kernels[:_KERNELS_IN_DETAIL]
    for kernel in detailed:
        parts += _kernel(kernel, extent)
    if hidden := len(result.kernels) - len(detailed):
        parts += ["", remark(f"{plural(hidden, 'more kernel')}: use --kernel NAME or --all.")]
    if drawing:
        first = result.kernels[0]
        parts += ["", Text(f"Drew the DFSG of {first.name}, stratum {first.strata[0]}: {drawing}")]
    return Group(*parts)


def _summary(result: Shown, extent: Extent) -> Iterator[RenderableType]:
    command = shlex.join([result.program, *result.arguments])
    yield heading(command, f"{result.compiler}, {result.device}")
    if result.warp_instructions is None:
        return
    totals = [
        ("Launches", f"{result.launches:,}"),
        ("Thread instructions", f"{result.thread_instructions:,}"),
        ("Warp instructions", f"{result.warp_instructions:,}"),
    ]
    yield section("Summary", table(("", ">"), totals))
    columns = ("Kernel", ">Launches", ">Strata", ">Thread instructions", ">Share")
    rows = [
        (
            each.thread_instructions,
            (
                each.name,
                f"{each.launches:,}",
                str(len(each.profile.strata)),
                count(each.thread_instructions),
                share(each.thread_instructions, result.thread_instructions),
            ),
        )
        for each in result.kernels
    ]
    yield section("Kernels", extent.table(columns, rows))


def _kernel(shown: ShownKernel, extent: Extent) -> Iterator[RenderableType]:
    kernel = shown.profile
    yield ""
    yield heading(shown.signature, launch_shape(kernel.strata[shown.strata[0]]))
    yield section("Static traits", traits_view(kernel))
    yield section("Instruction mix", _mix(kernel))
    yield section("Strata (launches that behave alike)", strata_view(kernel, extent))
    for index in shown.strata if extent.everything else shown.strata[:1]:
        stratum = kernel.strata[index]
        if len(kernel.strata) > 1:
            part = share(stratum.thread_instructions, kernel.thread_instructions)
            detail = f"{launch_shape(stratum)}, {part} of its thread instructions"
            yield ""
            yield heading(f"{shown.name}, stratum {index}", detail)
        yield from flow_sections(kernel, stratum, extent)
        yield from memory_sections(kernel, stratum, extent)
        if extent.listing:
            yield listing_section(kernel, stratum)
    if len(shown.strata) > 1 and not extent.everything:
        yield ""
        yield remark("That is the heaviest stratum. For others, use --stratum N or --all.")


def launch_shape(stratum: Stratum) -> str:
    call = stratum.samples[0].call
    return f"grid {shape(call.grid)}, block {shape(call.block)}"


def traits_view(kernel: KernelProfile) -> Table:
    calls = [sample.call for stratum in kernel.strata for sample in stratum.samples]
    return metrics(
        ("Code", f"{len(kernel.code.body):,}", "PTX instructions"),
        ("Registers", str(kernel.registers), "a thread"),
        ("Static shared memory", size(kernel.shared_bytes), "a block"),
        (
            "Dynamic shared memory",
            size(max(each.dynamic_shared_bytes for each in calls)),
            "a block",
        ),
        ("Local memory", size(kernel.local_bytes), "a thread"),
        ("Constant memory", size(kernel.constant_bytes), ""),
    )


def _mix(kernel: KernelProfile) -> Table:
    classes = sorted(kernel.mix.items(), key=lambda each: -each[1])
    return table(
        ("Class", ">Thread instructions", ">Share"),
        ((name, count(n), share(n, kernel.thread_instructions)) for name, n in classes),
    )


def strata_view(kernel: KernelProfile, extent: Extent) -> Group:
    columns = (">", ">Launches", "Typical\ngrid", "Block", ">Thread\ninstr.", ">Lanes\na warp")
    rows = [
        (
            each.thread_instructions,
            (
                str(index),
                f"{each.launches:,}",
                shape(each.samples[0].call.grid),
                shape(each.samples[0].call.block),
                count(each.thread_instructions),
                ratio(each.thread_instructions, each.warp_instructions),
                f"{count(each.block_work.mean)} +- {count(each.block_work.deviation)}",
            ),
        )
        for index, each in enumerate(kernel.strata)
    ]
    return extent.table((*columns, ">Warp instr.\na block"), rows)
