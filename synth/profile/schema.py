"""The profile, as it is stored. `docs/formats.md` explains it for readers of the file."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from synth.documents import Text
from synth.errors import SynthError
from synth.ptx.flow import Flow
from synth.ptx.kernel import Kernel
from synth.ptx.link import link
from synth.ptx.module import Module

REUSE_BUCKETS = 19
"""Distances under 1 KiB, 2 KiB and so on to 128 MiB; then those that are longer or infinite."""

type Count = Annotated[int, Field(ge=0, lt=2**63)]
type Positive = Annotated[int, Field(gt=0, lt=2**63)]
type DeviceAddress = Annotated[int, Field(ge=0, lt=2**40)]
type Work = Annotated[float, Field(ge=0, lt=2**63)]
type Dim3 = tuple[Positive, Positive, Positive]
type Word = Annotated[int, Field(ge=-(2**63), lt=2**63)]
type Hexadecimal = Annotated[str, Field(pattern="^([0-9a-f]{2})*$")]
type Chance = Annotated[int, Field(ge=0, le=2**32)]
"""A probability, in units of 2^-32."""

type Uniformity = Literal["launch", "block", "warp", "thread"]
type Histogram = tuple[tuple[Positive, Count], ...]
"""For each bucket of near values, in order: how many fell in it, and their sum."""

type Distribution = tuple[tuple[Chance, Word, Word], ...]
"""Bins in which values are uniform: the cumulative chance, the lowest and the highest."""


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Node(Part):
    """A basic block of the divergence flow statistics graph (DFSG)."""

    pc: Count
    instructions: Positive
    warps: Count
    threads: Count


class Edge(Part):
    source: Count
    target: int
    """A node's pc, or -1 for the end of the kernel."""
    warps: Count
    threads: Count


class Guard(Part):
    """A conditional branch, or any other instruction with a predicate."""

    pc: Count
    warps: Positive
    threads: Positive
    taken_threads: Count
    taken_warps: Count
    """Warps in which at least one lane passed."""
    divergent_warps: Count
    divergent_taken_threads: Count
    steered: Uniformity | None
    """If loaded data decides it, the widest scope in which it always went one way."""


class Trips(Part):
    """How often a loop's header ran for each entry to the loop."""

    header: Count
    by_thread: Histogram
    by_warp: Histogram
    by_block: Histogram
    """The warp trips that each block made in all."""
    steered: Uniformity | None


class Access(Part):
    """One instruction's use of memory."""

    pc: Count
    requests: Positive
    """Executions by a warp with at least one lane."""
    threads: Count
    sectors: Count
    """Distinct 32-byte sectors in each request, summed. Zero for shared and local memory."""
    bank_passes: Count
    """Passes that shared memory needed, summed. One a request means no conflict."""
    lane_stride: Word | None
    trip_stride: Word | None
    block_stride: Word | None
    """Each in bytes, where at least three observations in four agree."""
    low: DeviceAddress
    high: DeviceAddress
    """The lowest address, and the end of the highest access."""
    footprint_bytes: Count
    """Bytes that it was the first in a launch to touch, estimated and summed over launches."""
    reuse: tuple[Count, ...]
    """Sampled sectors by the distinct bytes touched since their last use: bucket n is under
    2^n KiB, and the last is for those never seen or seen too long ago."""
    steered: Uniformity | None


class Column(Part):
    """The statistics of one field of a table's records, from which values can be drawn.

    A value is `origin + unit * n`, where n is the last record's n plus a draw from `steps` with
    the chance `follows`, and otherwise `trend * index` plus a draw from `levels`.
    """

    origin: Word
    unit: Annotated[int, Field(gt=0, lt=2**63)]
    highest: Annotated[int, Field(ge=0, lt=2**62)]
    """n is kept from zero to this."""
    trend: Annotated[float, Field(gt=-(2.0**40), lt=2.0**40)] = 0.0
    follows: Chance = 0
    run: Annotated[int, Field(ge=0, lt=2**62, exclude_if=lambda run: not run)] = 0
    """If they are sorted in runs of so many records, the first of each follows none."""
    levels: Annotated[Distribution, Field(min_length=1)]
    steps: Distribution = ()
    distinct: bool = False
    """No value repeats: they are an even spread over the range, shuffled."""
    pointers: bool = False
    """The values are device addresses, and null where n is zero. Among 4-byte elements a pointer
    covers the next column too."""

    @model_validator(mode="after")
    def _is_drawable(self) -> Self:
        for bins in (self.levels, *([self.steps] if self.follows else [])):
            if not bins or bins[-1][0] != 2**32 or any(low > high for _, low, high in bins):
                raise ValueError("a distribution is not complete")
        if any(abs(end) > 2**61 for _, *ends in self.levels + self.steps for end in ends):
            raise ValueError("a distribution is too wide")
        return self


class Stretch(Part):
    records: Positive
    columns: Annotated[tuple[Column, ...], Field(min_length=1)]


class Table(Part):
    """Memory from which a launch read values that steer it, described by statistics."""

    address: DeviceAddress
    size: Positive
    element_bytes: Literal[1, 2, 4, 8]
    floats: bool
    """The columns describe integers that sort as the floats do."""
    written: bool
    stretches: Annotated[tuple[Stretch, ...], Field(min_length=1)]
    """Consecutive parts, which differ in their statistics. The last record may be cut short."""
    contents: Hexadecimal | None = Field(default=None, exclude_if=lambda text: text is None)
    """The real bytes, only if the user asked to keep them."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.contents is not None and len(self.contents) != 2 * self.size:
            raise ValueError("a table's contents are not of its size")
        return self


class Buffer(Part):
    address: DeviceAddress
    size: Count
    symbol: Text | None = None


class Pointer(Part):
    param_offset: Count
    buffer: DeviceAddress
    """The address at which the allocation starts."""
    offset: Annotated[int, Field(gt=-(2**40), lt=2**40)]


class Call(Part):
    """The arguments of one real launch."""

    kernel: Count
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: Annotated[int, Field(ge=0, lt=2**24)]
    params: Hexadecimal
    """In hexadecimal, with zeros in place of the pointers and of bytes that are never read."""
    pointers: tuple[Pointer, ...]
    buffers: tuple[Buffer, ...]
    """The allocations and variables that it names or touches."""
    thread_instructions: Positive


class Range(Part):
    low: DeviceAddress
    high: DeviceAddress
    written: bool = False


class Sample(Part):
    index: Count
    """Its place among all the program's launches."""
    call: Call
    tables: tuple[Table, ...]
    steered_ranges: dict[Count, Range]
    """By pc, where the accesses went whose addresses depend on data."""
    touched: tuple[Range, ...]
    inherited: tuple[tuple[Range, ...], ...]
    """What earlier launches and copies touched densely, oldest first. Those of one go together."""
    predecessors: tuple[Call, ...]
    """The launches just before, oldest first, as far back as data steered none of them."""


class Variation(Part):
    """Warp instructions for each block."""

    mean: Annotated[float, Field(ge=1, lt=2**63)]
    deviation: Work
    by_position: Annotated[tuple[Work, ...], Field(min_length=1)]
    """The mean in each equal part of the grid, in launch order."""


class Stratum(Part):
    """Launches of one kernel that behave alike. Counts are exact totals over all of them."""

    launches: Positive
    blocks: Positive
    thread_instructions: Positive
    warp_instructions: Positive
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    guards: tuple[Guard, ...]
    loops: tuple[Trips, ...]
    accesses: tuple[Access, ...]
    block_work: Variation
    samples: Annotated[tuple[Sample, ...], Field(min_length=1)]
    """The most typical first."""

    def fits(self, flow: Flow) -> bool:
        """Whether each count is of something that the code has."""
        body, headers = dict(enumerate(flow.kernel.body)), {each.header for each in flow.loops}
        nodes = {each.pc for each in self.nodes}
        return (
            all(len(flow.blocks.get(each.pc, ())) == each.instructions for each in self.nodes)
            and all(
                each.source in nodes and flow.graph.has_edge(each.source, each.target)
                for each in self.edges
            )
            and all(each.pc in body and body[each.pc].guard for each in self.guards)
            and all(each.pc in body and body[each.pc].accesses_memory for each in self.accesses)
            and all(each.header in headers for each in self.loops)
        )


class KernelProfile(Part):
    name: Text
    registers: Annotated[int, Field(ge=0, le=255)]
    shared_bytes: Count
    local_bytes: Count
    constant_bytes: Count
    mix: dict[Text, Count]
    """Thread instructions by timing class."""
    ptx: tuple[Text, ...]
    """The linked kernel, a line each. It gives the basic blocks and their dependences."""
    source_lines: tuple[Text, ...]
    """For each pc, where the instruction came from."""
    strata: Annotated[tuple[Stratum, ...], Field(min_length=1)]

    @cached_property
    def code(self) -> Kernel:
        return link(Module("\n".join(self.ptx)), self.name)

    @property
    def launches(self) -> int:
        return sum(each.launches for each in self.strata)

    @property
    def thread_instructions(self) -> int:
        return sum(each.thread_instructions for each in self.strata)

    @property
    def warp_instructions(self) -> int:
        return sum(each.warp_instructions for each in self.strata)

    @model_validator(mode="after")
    def _describes_its_code(self) -> Self:
        try:
            length = len(self.code.body)
        except SynthError as error:
            raise ValueError(str(error)) from None
        flow = Flow(self.code)
        if len(self.source_lines) != length or not all(each.fits(flow) for each in self.strata):
            raise ValueError("the counts are not those of this kernel")
        return self


class Profile(Part):
    program: Text
    arguments: tuple[Text, ...]
    compiler: Text
    device: Text
    """The machine that the host was shown, which may have shaped its launches."""
    kernels: Annotated[tuple[KernelProfile, ...], Field(min_length=1)]

    @property
    def launches(self) -> int:
        return sum(each.launches for each in self.kernels)

    @property
    def thread_instructions(self) -> int:
        return sum(each.thread_instructions for each in self.kernels)

    @property
    def warp_instructions(self) -> int:
        return sum(each.warp_instructions for each in self.kernels)

    @model_validator(mode="after")
    def _calls_name_its_kernels(self) -> Self:
        samples = (s for kernel in self.kernels for part in kernel.strata for s in part.samples)
        for sample in samples:
            if any(
                each.kernel >= len(self.kernels) for each in (sample.call, *sample.predecessors)
            ):
                raise ValueError("a launch names a kernel that is not here")
        return self
