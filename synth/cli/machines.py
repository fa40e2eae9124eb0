"""What `--gpu` and `--set` choose, and the command that prints it."""

import shlex
import sys
from collections.abc import Iterable
from typing import Annotated

from typer import Argument

import synth
from synth.cli import options as o
from synth.cli.outcome import Outcome
lazy from synth.gpus import Finding, Gpu, load_description, parse_settings
lazy from synth.report.machines import described_view, listed_view


def chosen_gpu(gpu: str, settings: list[str] | None) -> Gpu:
    changes = parse_settings(settings or ())
    description = load_description(gpu)
    _warn_of(description.unknown)
    if count := len({each.key for each in description.not_modelled}):
        print(
            f"synth: note: {count} of the config's options {'is' if count == 1 else 'are'} not "
            f"modelled; `synth gpus {shlex.quote(gpu)}` says which",
            file=sys.stderr,
        )
    return description.gpu.changed(changes)


def gpus(
    gpu: Annotated[str | None, Argument(metavar="GPU", help=o.GPU_HELP)] = None,
    settings: o.Settings = None,
    json: o.Json = False,
) -> Outcome:
    """List the presets, or print one effective machine."""
    if gpu is None and not settings:
        listed = synth.list_gpus()
        return Outcome(listed, lambda: listed_view(listed))
    chosen = o.DEFAULT_GPU if gpu is None else gpu
    described = synth.describe_gpu(chosen, parse_settings(settings or ()))
    _warn_of(described.unknown)
    return Outcome(described, lambda: described_view(described))


def _warn_of(findings: Iterable[Finding]) -> None:
    for finding in findings:
        print(f"synth: warning: {finding}", file=sys.stderr)
