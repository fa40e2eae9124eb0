"""The report on one program: its score, what limits it, and each kernel's DFSG and memory."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.text import Text

from synth.errors import UsageError
from synth.gpus import Gpu, preset_names
from synth.profile.schema import Profile
from synth.report import behaviour_charts, simulation
from synth.report.behaviour_charts import Work, work_of
from synth.report.canvas import Canvas, in_words
from synth.report.control_flow import flow_sections, listing_section
from synth.report.diagram import diagram
from synth.report.extent import Extent
from synth.report.figure import painted
from synth.report.memory import memory_sections
from synth.report.page import Chapter, Chart, page
from synth.report.profile import launch_shape, strata_view, traits_view
from synth.report.proxy import manifest_view, scored_view
from synth.report.terminal import remark, section, table
from synth.report.units import count, plural, share
from synth.workflow.machines import machine_of
from synth.workflow.options import REPORT_NAME
from synth.workflow.results import Scored, Totals
from synth.workflow.tools import Shown, ShownKernel, show
from synth.writing import write_whole
lazy from synth.workflow.modelled_traffic import modelled_sectors
lazy from synth.workflow.predicting import predict

_KERNELS_IN_DETAIL, _KERNELS_IN_CHARTS, _MOST_DRAWN_BLOCKS = 3, 10, 120


def write_report(
    source: str | os.PathLike[str] | Profile | Scored,
    file: str | os.PathLike[str] | None = None,
    *,
    gpu: str | os.PathLike[str] | Gpu | None = None,
    kernel: str | None = None,
    stratum: int | None = None,
    everything: bool = False,
    listing: bool = False,
) -> Path:
    """Writes one HTML file on a profile, a proxy's folder, or the result of `shrink`.

    The timing on `gpu` is the score's, or else the latency-gap model's: nothing in a folder is
    built or run. `gpu` is by default the preset that the program was shown. `file` is by default
    report.html in the proxy's folder.
    """
    scored = source if isinstance(source, Scored) else None
    origin = source.folder if isinstance(source, Scored) else source
    shown = show(origin, kernel=kernel, stratum=stratum)
    folder = Path(origin) if shown.manifest and not isinstance(origin, Profile) else None
    if not (path := Path(file) if file else folder and folder / REPORT_NAME):
        raise UsageError("name the report's file")
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"cannot write the report to {path}: its name must end in .html")
    if not shown.kernels:
        raise UsageError("this folder does not hold its proxy's profile; report on the profile")
    machine = machine_of(gpu or own_preset(shown))
    report = _Report(shown, machine, Extent(everything, listing))
    if scored:
        timing = report.simulated(scored.original, f"The original, on {scored.original.gpu}.")
        # The first and last parts name the folder, which may move.
        proxy = [*scored_view(scored).renderables[1:-1]]
    else:
        timing = report.modelled()
        proxy = [manifest_view(shown.manifest)] if shown.manifest else []
    chapters = [Chapter("Overview", [*timing]), Chapter("Proxy", proxy), *report.kernels()]
    title, subtitle = shlex.join([shown.program, *shown.arguments]), f"Built by {shown.compiler}."
    write_whole({path: page(title, subtitle, [*_headlines(shown, scored)], chapters)})
    return path


def report_line(path: Path) -> Text:
    return Text(f"Wrote the report {path}")


def with_report(view: Group, path: Path) -> Group:
    return Group(view, report_line(path))


def own_preset(shown: Shown) -> str:
    device = shown.manifest.gpu if shown.manifest else shown.device
    if device not in preset_names():
        raise UsageError(f"{device} is not a preset, so name the report's machine with --gpu")
    return device


def _headlines(shown: Shown, scored: Scored | None) -> Iterator[tuple[str, str]]:
    yield count(shown.thread_instructions), "Thread instructions"
    yield f"{shown.launches:,}", "Launches"
    if scored:
        yield f"{scored.original.ipc:,.1f}", "IPC"
        yield f"{scored.instruction_reduction:,.1f}x", "Proxy's reduction"
        yield f"{scored.ipc_error:.2%}", "Its IPC error"
    elif shown.warp_instructions:
        yield f"{shown.thread_instructions / shown.warp_instructions:.1f}", "Lanes a warp"


class _Report:
    def __init__(self, shown: Shown, gpu: Gpu, extent: Extent) -> None:
        self._shown, self._gpu, self._extent = shown, gpu, extent
        self._canvas = Canvas(with_pdf=False)
        self._charted: dict[str, ShownKernel] = {}
        for each in shown.kernels[:_KERNELS_IN_CHARTS]:
            self._charted[each.signature if each.name in self._charted else each.name] = each
        self._mixes = {name: each.profile.mix for name, each in self._charted.items()}

    def simulated(self, run: Totals, how: str) -> Iterator[Any]:
        timings = {
            name: timing
            for name, each in self._charted.items()
            if (timing := run.kernels.get(each.profile.name)) and timing.cycles
        }
        behaviour_charts.draw_mix(self._canvas, self._mixes)
        if timings:
            stalls = {name: (each.warp_instructions, each.stalls) for name, each in timings.items()}
            behaviour_charts.draw_stalls(self._canvas, stalls, self._gpu.name)
            self._draw_roofline({name: work_of(each) for name, each in timings.items()})
        yield remark(how)
        yield self._canvas.take()
        metrics = {**simulation.SPEED, **simulation.MEMORY}
        del metrics["IPC (thread instructions a cycle)"]
        yield section(
            "Kernels",
            table(
                ("Kernel", ">IPC", *(">" + name.replace(" ", "\n", 1) for name in metrics)),
                (
                    (name, f"{each.ipc:,.1f}", *(value(each) for value in metrics.values()))
                    for name, each in timings.items()
                ),
            ),
        )

    def modelled(self) -> Iterator[Any]:
        """A profile holds no cycles, so a model's busy resources take the place of stalls."""
        shown, kernels = self._shown, tuple(each.profile for each in self._charted.values())
        names = {each.profile.name: name for name, each in self._charted.items()}
        profile = Profile.model_construct(
            program=shown.program, arguments=(), compiler="", device="", kernels=kernels
        )
        predicted: dict[str, Any] = {
            names[each.symbol]: each for each in predict(profile, gpu=self._gpu).kernels
        }
        behaviour_charts.draw_mix(self._canvas, self._mixes)
        heaviest, first = next(iter(predicted.items()))
        behaviour_charts.draw_utilization(self._canvas, heaviest, first.resources, self._gpu.name)
        self._draw_roofline(
            {
                name: Work(
                    predicted[name].ipc,
                    each.thread_instructions,
                    modelled_sectors(each.profile, self._gpu),
                )
                for name, each in self._charted.items()
            }
        )
        yield remark(
            f"Times are the latency-gap model's, on {self._gpu.name}. The report that `shrink` "
            "writes has simulated ones, with the causes of stalls."
        )
        yield self._canvas.take()
        rows = (
            (
                name,
                f"{each.launches:,}",
                count(each.thread_instructions),
                f"{each.cycles:,.0f}",
                f"{each.ipc:,.1f}",
                in_words(f"{each.bottleneck}_{each.limit}"),
            )
            for name, each in predicted.items()
        )
        columns = "Kernel", ">Launches", ">Thread instructions", ">Cycles", ">IPC", "Bottleneck"
        yield section("Kernels", table(columns, rows))

    def _draw_roofline(self, work: dict[str, Work]) -> None:
        behaviour_charts.draw_roofline(self._canvas, work, self._mixes, self._gpu, self._gpu.name)

    def kernels(self) -> Iterator[Chapter]:
        kernels = self._shown.kernels
        detailed = kernels if self._extent.everything else kernels[:_KERNELS_IN_DETAIL]
        yield from (Chapter(each.name, [*self._kernel(each)]) for each in detailed)
        if hidden := kernels[len(detailed) :]:
            rows = ((each.name, self._share(each)) for each in hidden)
            more = remark("`synth show --html FILE` adds them with `--all` or `--kernel NAME`.")
            listed = table(("Kernel", ">Share of thread instructions"), rows)
            yield Chapter(plural(len(hidden), "more kernel"), [listed, more])

    def _share(self, kernel: ShownKernel) -> str:
        return share(kernel.thread_instructions, self._shown.thread_instructions)

    def _kernel(self, shown: ShownKernel) -> Iterator[Any]:
        kernel, extent = shown.profile, self._extent
        yield f"`{shown.signature}` runs {self._share(shown)} of the thread instructions."
        yield section("Static traits", traits_view(kernel))
        yield section("Strata (launches that behave alike)", strata_view(kernel, extent))
        for index in shown.strata if extent.everything else shown.strata[:1]:
            stratum = kernel.strata[index]
            yield section(f"DFSG of stratum {index}: {launch_shape(stratum)}")
            if extent.everything or len(stratum.nodes) <= _MOST_DRAWN_BLOCKS:
                svg = painted(diagram(shown.model_copy(update={"strata": (index,)})), "svg")
                caption = "The divergence flow statistics graph, with its trips and divergence."
                yield [Chart("dfsg", caption, svg, is_wide=True)]
            else:
                yield remark(f"It has {len(stratum.nodes):,} blocks, and only `--all` draws them.")
            yield from flow_sections(kernel, stratum, extent)
            yield from memory_sections(kernel, stratum, extent)
            if extent.listing:
                yield listing_section(kernel, stratum)
