"""The presets, or one effective machine."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from synth.gpus import Finding
from synth.gpus.values import as_text
from synth.report.terminal import heading, remark, section, table
from synth.report.units import decimal, size
from synth.workflow.machines import Described, Listed, Overview

_FIGURES = (">Capability", ">SMs", ">Clock", ">L2", ">DRAM")


def listed_view(result: Listed) -> Group:
    rows = ((each.name, *_figures(each), each.summary) for each in result.gpus)
    return Group(
        table(("Preset", *_FIGURES, "Describes"), rows),
        "",
        remark("`synth gpus GPU` prints every parameter of a preset, a TOML file or a config."),
    )


def described_view(result: Described) -> Group:
    rows = (
        (key, as_text(key, value), _source(result, key)) for key, value in result.parameters.items()
    )
    return Group(
        heading(result.name, result.summary),
        "",
        table(_FIGURES, [_figures(result)]),
        section("Parameters", table(("Key", "Value", "Source" if result.sources else ""), rows)),
        *_findings("Options that are not modelled", result.not_modelled),
        *_findings("Unknown options", result.unknown),
    )


def _figures(machine: Overview) -> tuple[str, ...]:
    return (
        as_text("compute_capability", machine.compute_capability),
        str(machine.sms),
        f"{decimal(machine.clock_mhz)} MHz",
        size(machine.l2_bytes),
        f"{machine.dram_bytes_per_second / 1e9:,.0f} GB/s",
    )


def _source(result: Described, key: str) -> str:
    return ("ESTIMATE: " if key in result.estimates else "") + result.sources.get(key, "")


def _findings(title: str, findings: Sequence[Finding]) -> list[RenderableType]:
    several_files = len({each.file for each in findings}) > 1
    rows = (
        (_line(each, with_file=several_files), each.key, each.value, each.reason)
        for each in findings
    )
    return [section(title, table((">Line", "Option", "Value", "Here"), rows))] if findings else []


def _line(finding: Finding, with_file: bool) -> str:
    if finding.line is None:
        return "default"
    return f"{finding.file}:{finding.line}" if with_file else str(finding.line)
