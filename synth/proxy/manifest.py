"""What a proxy's folder says about itself."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from synth.documents import Text, dump_document, load_document
from synth.profile.schema import Count, Part, Positive, Work
from synth.ptx.portable import Target

VERSION = 1
FILE_NAME = "manifest.json"
LEAST_REDUCTION = 2.0

type Method = Literal["all", "loops"]
type Match = Literal["estimate", "raw"]


class Representative(Part):
    """A sampled launch that the proxy runs, and how it was cut."""

    kernel: Text
    launch: Count
    """Its place among the original's launches."""
    stands_for_launches: Work
    original_blocks: Count
    blocks: tuple[Count, ...]
    """In each size that is run, on the manifest's machine."""
    one_sm: bool = False
    """Whether only one SM's share of those runs."""
    staggered: bool = False
    """Whether sleepers go first, so that they start out of step."""
    spread: bool
    """Whether those are spread over the grid, or are its first."""
    original_trips: Work | None
    trips: tuple[Work, ...]
    """The mean trips of the longest cut loop, in each size that is run."""
    warm_up_launches: Count
    tables: Count
    kept_bytes: Count = 0
    """How much of those is the program's own data."""
    drawn_branches: Count
    drawn_loops: Count
    drawn_addresses: Count
    thread_instructions: Count
    """What it costs, with its warm-up."""
    limit: Text | None = None
    """What is wrong with the next cheaper cut."""


class Check(Part):
    machine: Text
    """How it differs from the manifest's."""
    error: Work


class Manifest(Part):
    id: Text
    program: Text
    arguments: tuple[Text, ...]
    compiler: Text
    gpu: Text
    method: Method
    max_error: float
    match: Match = "estimate"
    """Which IPC the bound is on: the weighted estimate, or the proxy's own."""
    target: Target = "stock"
    speedup: Work | None = None
    """The reduction that was asked for."""
    original_launches: Positive
    original_thread_instructions: Positive
    proxy_launches: Count
    proxy_thread_instructions: Positive
    cut_error: Work
    """In IPC, against a much larger plan from the same profile, on the built-in simulator."""
    panel_error: Work | None
    """The same for the cut blocks and trips alone, on the changed machine where it is most."""
    panel: tuple[Check, ...] = ()
    gains: dict[Text, Work] = Field(default_factory=dict)
    """By lever, in turn, what it divides the instructions by. Warm-up's is under one."""
    representatives: Annotated[tuple[Representative, ...], Field(min_length=1)]
    substitutions: dict[Text, dict[Text, Count]]
    """By kernel, the instructions that stock GPGPU-Sim lacks, and how many were replaced."""
    opencl_substitutions: dict[Text, dict[Text, Count]] = Field(default_factory=dict)
    """Likewise, those that only `proxy.cl` replaces."""

    @property
    def instruction_reduction(self) -> float:
        return self.original_thread_instructions / self.proxy_thread_instructions

    def shortfall(self, error: float, reduction: float) -> str | None:
        """Why a proxy with these figures is not what was asked for, or None if it is."""
        if self.speedup and reduction < self.speedup:
            return f"it is {reduction:,.1f}x smaller, and no cut reaches {self.speedup:g}x"
        if error > self.max_error:
            which = "raw IPC" if self.match == "raw" else "IPC"
            return f"its {which} error is {error:.2%}, over the bound of {self.max_error:.2%}"
        if reduction < LEAST_REDUCTION:
            shown, least = min(reduction, LEAST_REDUCTION - 0.01), f"{LEAST_REDUCTION:g}x"
            return f"it is {shown:.2f}x smaller, under the {least} that is worth having"
        return None


def manifest_text(manifest: Manifest) -> str:
    return dump_document(manifest, "manifest", VERSION)


def load_manifest(folder: Path) -> Manifest:
    return load_document(folder / FILE_NAME, Manifest, "manifest", VERSION)
