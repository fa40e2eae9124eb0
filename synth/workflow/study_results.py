"""What a study returns. Its CSV, its JSON and its report all show this one object."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from synth.gpus import Gpu
from synth.workflow.results import Result

type Evaluator = Literal["built-in", "gpgpusim", "latency-gap", "mwp-cwp"]
type Status = Literal["stored", "ran", "failed", "timed out", "skipped", "pending"]
"""`stored` is by an earlier run, and `skipped` is for want of a job that failed."""
type Value = int | float | str

MODELS = ("latency-gap", "mwp-cwp")


class Row(Result):
    """One evaluation. A proxy's figures are its weighted estimates of the original's."""

    workload: str
    gpu: str
    machine: str
    """The GPU with its swept parameters."""
    settings: dict[str, Value]
    evaluator: Evaluator
    subject: Literal["original", "proxy", "profile"]
    proxy: str | None = None
    """How it was shrunk."""
    method: str | None = None
    max_error: float | None = None
    status: Literal["ok", "failed", "timed out", "skipped"]
    cycles: int | float | None = None
    microseconds: float | None = None
    ipc: float | None = None
    cycles_with_launch_latency: int | float | None = None
    ipc_with_launch_latency: float | None = None
    ipc_error: float | None = None
    """This and the other errors are against the original on the same machine."""
    cycle_error: float | None = None
    raw_ipc: float | None = None
    raw_ipc_error: float | None = None
    instruction_reduction: float | None = None
    met: bool | None = None
    simulator_seconds: float | None = None
    speedup: float | None = None
    """This and `simulator_seconds` are GPGPU-Sim's, in CPU time."""
    bottleneck: str | None = None
    limit: str | None = None
    launches: int | None = None
    thread_instructions: int | None = None
    warp_instructions: int | None = None
    proxy_thread_instructions: int | None = None
    occupancy: float | None = None
    simt_efficiency: float | None = None
    l1_accesses: int | None = None
    l1_misses: int | None = None
    l1_hit_rate: float | None = None
    l2_accesses: int | None = None
    l2_misses: int | None = None
    l2_hit_rate: float | None = None
    dram_reads: int | None = None
    dram_writes: int | None = None
    dram_activations: int | None = None
    stalls: dict[str, int] = Field(default_factory=dict)
    error: str | None = None

    @property
    def series(self) -> tuple[Evaluator, str | None]:
        return self.evaluator, self.proxy


class Characterized(Result):
    """A workload, from its profile."""

    workload: str
    folder: str
    """Within the study's. It holds the profile."""
    compiler: str
    kernels: int
    launches: int
    thread_instructions: int
    warp_instructions: int
    mix: dict[str, int]


class Shrunk(Result):
    workload: str
    proxy: str
    folder: str
    """Within the study's."""
    cut_error: float
    instruction_reduction: float
    shortfall: str | None


class Agreement(Result):
    """How a proxy or a model compares with one workload's original, over the machines."""

    workload: str
    evaluator: Evaluator
    proxy: str | None
    reference: Evaluator
    """The simulator that ran the original."""
    machines: int
    mean_ipc_error: float
    worst_ipc_error: float
    instruction_reduction: float | None
    speedup: float | None
    """This and the reduction are geometric means."""
    machines_met: int | None
    kendall_tau: float | None
    """Of the machines' times. None if the original ties on all of them."""
    ranks: tuple[tuple[int, int], ...] = Field(exclude=True, repr=False)
    """Each machine's, by the original and by this."""


class Baseline(Result):
    """Of a GPU's swept machines, the one most like it."""

    gpu: str
    machine: str
    settings: dict[str, Value]
    parameters: Gpu = Field(exclude=True, repr=False)


class JobReport(Result):
    key: str
    label: str
    status: Status
    cpu_seconds: float | None = None
    error: str | None = None
    log: Path | None = None
    """What a job that failed had printed."""

    @property
    def is_bad(self) -> bool:
        return self.status in ("failed", "timed out")


class Findings(Result):
    """The same on every executor, however often the study was resumed."""

    title: str
    machines: int
    notes: tuple[str, ...] = ()
    baselines: tuple[Baseline, ...] = ()
    workloads: tuple[Characterized, ...] = ()
    proxies: tuple[Shrunk, ...] = ()
    agreements: tuple[Agreement, ...] = ()
    rows: tuple[Row, ...] = ()


class Studied(Findings):
    folder: Path | None
    dry_run: bool = False
    jobs: tuple[JobReport, ...]
    job_seconds: float = 0
    """By the clock, from the first job's start to the last one's end."""

    @property
    def failures(self) -> list[JobReport]:
        return [each for each in self.jobs if each.is_bad]


def with_references(rows: Sequence[Row]) -> list[tuple[Row, Row | None]]:
    """Each row, and the original with which it is compared if both of them ran."""
    ran = [each for each in rows if each.subject == "original" and each.status == "ok"]
    originals = {(each.workload, each.machine, each.evaluator): each for each in ran}
    judged = {each.workload for each in ran if each.evaluator == "gpgpusim"}

    def reference(row: Row) -> Row | None:
        simulator = row.evaluator
        if simulator in MODELS:
            simulator = "gpgpusim" if row.workload in judged else "built-in"
        is_compared = row.subject != "original" and row.status == "ok"
        return originals.get((row.workload, row.machine, simulator)) if is_compared else None

    return [(row, reference(row)) for row in rows]
