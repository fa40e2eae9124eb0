"""Keeps what is needed to describe a launch, should it be chosen as a sample."""

import bisect
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from synth.emulator.device import Launch
from synth.emulator.memory import Allocation, Memory
from synth.emulator.program import Program
from synth.errors import UnsupportedError
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array
from synth.profile import counters as c
from synth.profile.counters import Counters
from synth.profile.fitting import Excerpt, excerpt, fit_table
from synth.profile.history import Span, merged
from synth.profile.naming import stable, stable_size
from synth.profile.parameters import Parameters, word
from synth.profile.reuse import sampled_in_launch
from synth.profile.schema import Buffer, Call, Pointer, Range, Sample, Table
from synth.profile.watchlist import Watchlist, address_is_steered
from synth.ptx.opcodes import Effect, effect
from synth.ptx.types import U64, Type

MOST_KEPT_BYTES = 32 << 20
_WORTH_LEAVING_OUT = 1 << 20


def too_much_to_keep(what: str, size: int) -> UnsupportedError:
    return UnsupportedError(
        f"{what} is steered by {size / 2**20:,.0f} MiB of data, and at most "
        f"{MOST_KEPT_BYTES >> 20} MiB can be kept. Choose a part of the program, or a smaller input"
    )


class Arguments(NamedTuple):
    """A launch, with its pointers resolved while their allocations still exist."""

    kernel: int
    launch: Launch
    pointers: dict[int, Allocation]
    touched: list[Allocation]
    thread_instructions: int


class _Source(NamedTuple):
    excerpt: Excerpt
    span: Span
    type: Type
    uniform: bool
    record_bytes: int


@dataclass
class Draft:
    index: int
    features: Array
    arguments: Arguments
    sources: list[_Source]
    steered_ranges: dict[int, Range]
    touched: list[Span]
    inherited: tuple[tuple[Span, ...], ...]
    predecessors: tuple[Arguments, ...]


class Sampler:
    """Describes the launches of one kernel."""

    def __init__(
        self, number: int, program: Program, watchlist: Watchlist, keep_data: bool
    ) -> None:
        self.number, self.program, self.keep_data = number, program, keep_data
        body, flow = program.kernel.body, program.dataflow
        self.pcs: list[int] = watchlist.sites.tolist()
        self.writes = [effect(body[pc]) is not Effect.LOAD for pc in self.pcs]
        self.steering = [n for n, pc in enumerate(self.pcs) if flow.steers(pc)]
        self.steered = [n for n, pc in enumerate(self.pcs) if address_is_steered(flow, pc)]
        self.repeatable = not len(watchlist.steered)
        self.parameters = Parameters(program.kernel)
        self.variables = [
            program.symbols[each.name]
            for each in program.kernel.variables
            if each.space in ("global", "const")
        ]

    def pointers(self, launch: Launch) -> dict[int, Allocation]:
        return self.parameters.pointers(launch.params, launch.site.memory)

    def before(self, launch: Launch, pointers: dict[int, Allocation]) -> dict[int, Excerpt]:
        """Excerpts of the memory that the launch may both be steered by and overwrite."""
        if not self.steering:
            return {}
        memory = launch.site.memory
        reachable = {*pointers.values(), *self.variables}
        return {
            each.address: excerpt(memory, each.address, each.end, self.keep_data)
            for each in reachable
        }

    def spans(
        self, memory: Memory, counters: Counters, stack: Array
    ) -> list[list[tuple[Span, Allocation]]]:
        """For each access, its extent within each allocation that it reached."""
        sampled: Array | None = None

        def was_reached(between: Allocation) -> bool:
            """An access that reaches two allocations need not touch those that lie between."""
            nonlocal sampled
            if between.size < _WORTH_LEAVING_OUT:
                return True
            sampled = sampled_in_launch(stack) if sampled is None else sampled
            first, end = np.searchsorted(sampled, [between.address, between.end])
            return bool(end > first)

        result = []
        traffic = (counters.accesses[:, c.SECTORS] * SECTOR_BYTES).tolist()
        for (low, high), written, size in zip(
            counters.extents.tolist(), self.writes, traffic, strict=True
        ):
            reached = _overlapping(memory, low, high) if size else []
            reached[1:-1] = filter(was_reached, reached[1:-1])
            result.append(
                [(Span(max(low, a.address), min(high, a.end), written, size), a) for a in reached]
            )
        return result

    def sources(
        self,
        memory: Memory,
        counters: Counters,
        spans: list[list[tuple[Span, Allocation]]],
        before: dict[int, Excerpt],
    ) -> list[_Source]:
        stored = [span for site in spans for span, _ in site if span.written]
        reads = [(span, site) for site in self.steering for span, _ in spans[site]]
        sources = []
        for span in merged(span for span, _ in reads):
            sites = [site for each, site in reads if span.low <= each.low < span.high]
            types = {self.program.kernel.body[self.pcs[site]].types[-1] for site in sites}
            narrowest = min(types, key=lambda each: (each.bits, each.is_float))
            narrowest = narrowest if narrowest.bits <= 64 else U64
            # An access that reaches two allocations may pass over one smaller than itself.
            if 8 * (span.high - span.low) < narrowest.bits:
                continue
            if self.keep_data and span.high - span.low > MOST_KEPT_BYTES:
                raise too_much_to_keep(f"kernel {self.program.kernel.name}", span.high - span.low)
            uniform = not counters.accesses[sites, c.VARIES_IN_WARP].any()
            written = any(each.low < span.high and span.low < each.high for each in stored)
            allocation = memory.find(span.low)
            earlier = before.get(allocation.address) if allocation and written else None
            contents = earlier and earlier.within(span.low, span.high)
            contents = contents or excerpt(memory, span.low, span.high, self.keep_data)
            span, record = span._replace(written=written), _record_bytes(counters, sites)
            sources.append(_Source(contents, span, narrowest, uniform, record))
        return sources

    def steered_ranges(self, counters: Counters) -> dict[int, Range]:
        extents = {self.pcs[site]: counters.extents[site].tolist() for site in self.steered}
        return {pc: Range(low=low, high=high) for pc, (low, high) in extents.items() if high}


def _record_bytes(counters: Counters, sites: list[int]) -> int:
    """The size of a record, if these loads take one for each lane or each block; else zero."""
    votes, observed = counters.strides[sites], counters.accesses[sites, c.OBSERVED : c.REUSE]
    strides = np.abs(votes[..., c.CANDIDATE]) * (2 * votes[..., c.VOTES] >= observed)
    uniform = counters.accesses[sites, c.VARIES_IN_WARP] == 0
    return int(np.gcd.reduce(np.where(uniform, strides[:, c.BLOCK], strides[:, c.LANE])))


def _overlapping(memory: Memory, low: int, high: int) -> list[Allocation]:
    allocations = memory.allocations
    first = bisect.bisect_right(allocations, low, key=lambda each: each.end)
    return allocations[first : bisect.bisect_left(allocations, high, key=lambda a: a.address)]


def finish(draft: Draft, samplers: list[Sampler], keep_data: bool) -> Sample:
    buffers = draft.arguments.touched
    return Sample(
        index=draft.index,
        call=_call(draft.arguments, samplers),
        tables=tuple(_table(source, buffers, keep_data) for source in draft.sources),
        steered_ranges=draft.steered_ranges,
        touched=_ranges(draft.touched),
        inherited=tuple(map(_ranges, draft.inherited)),
        predecessors=tuple(_call(each, samplers) for each in draft.predecessors),
    )


def _table(source: _Source, buffers: list[Allocation], keep_data: bool) -> Table:
    table = fit_table(*source, buffers)
    if not keep_data:
        return table
    contents = source.excerpt.windows[0, : table.size].tobytes().hex()
    return table.model_copy(update={"contents": contents})


def _ranges(spans: list[Span] | tuple[Span, ...]) -> tuple[Range, ...]:
    return tuple(Range(low=each.low, high=each.high, written=each.written) for each in spans)


def _call(arguments: Arguments, samplers: list[Sampler]) -> Call:
    launch, sampler = arguments.launch, samplers[arguments.kernel]
    pointers = [
        Pointer(param_offset=at, buffer=each.address, offset=word(launch.params, at) - each.address)
        for at, each in arguments.pointers.items()
    ]
    buffers = {*arguments.pointers.values(), *arguments.touched, *sampler.variables}
    return Call(
        kernel=arguments.kernel,
        grid=launch.grid,
        block=launch.block,
        dynamic_shared_bytes=launch.dynamic_shared_bytes,
        params=sampler.parameters.scalars(launch.params, arguments.pointers).hex(),
        pointers=tuple(pointers),
        buffers=tuple(
            Buffer(
                address=each.address,
                size=stable_size(each.symbol, each.size),
                symbol=each.symbol and stable(each.symbol),
            )
            for each in sorted(buffers, key=lambda each: each.address)
        ),
        thread_instructions=arguments.thread_instructions,
    )
