"""What `estimate` returns."""

from pathlib import Path

from synth.workflow.results import Result, Totals


class EstimatedCounter(Result):
    pattern: str
    label: str | None
    """What precedes its value in the log."""
    value: float | None
    kernels: dict[str, float]
    problem: str | None
    """Why there is no value."""


class Estimate(Totals):
    """The original's figures, from one log of its proxy."""

    log: Path
    simulator: str
    proxy: str
    program: str
    arguments: tuple[str, ...]
    length: float
    app: str | None
    """This and the next two are the folders of a job of run_simulations.py."""
    args: str | None
    config: str | None
    stats: tuple[EstimatedCounter, ...]


class LengthCheck(Result):
    """Of the shortest and the longest run of one proxy on one machine."""

    logs: tuple[Path, Path]
    lengths: tuple[float, float]
    ipc_difference: float
    bound: float
    agree: bool


class Unused(Result):
    log: Path
    app: str | None
    args: str | None
    config: str | None
    reason: str


class Estimated(Estimate):
    """Its own figures are the first log's, or those of a longer run on the same machine."""

    runs: tuple[Estimate, ...]
    length_checks: tuple[LengthCheck, ...]
    lengths_agree: bool | None
    """None unless some machine has runs of two lengths."""
    refused: tuple[Unused, ...]
    """The proxy's logs in a folder that give no estimate."""
    skipped: tuple[Unused, ...]
    """The logs in a folder that are of other programs."""
    notes: tuple[str, ...]
