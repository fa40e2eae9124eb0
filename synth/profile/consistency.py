"""Finds where the parts of a stored profile contradict each other."""

import math
from collections.abc import Iterator

from synth.emulator.capacity import MAX_LIVE_BYTES
from synth.profile.schema import REUSE_BUCKETS, Call, KernelProfile, Profile, Sample, Stratum, Table
from synth.ptx.kernel import Kernel

_LONGEST_STRIDE = 1 << 48

type _Checks = Iterator[tuple[bool, str]]
"""Whether each holds, and what is wrong if not. Each may rely on those before it."""


def contradiction(profile: Profile) -> str | None:
    for number, kernel in enumerate(profile.kernels):
        for index, stratum in enumerate(kernel.strata):
            checks = _stratum(profile, number, stratum)
            if problem := next((problem for holds, problem in checks if not holds), None):
                return f"kernels.{number}.strata.{index}: {problem}"
    return None


def _stratum(profile: Profile, number: int, stratum: Stratum) -> _Checks:
    yield from _counts(stratum, profile.kernels[number].code)
    for sample in stratum.samples:
        call = sample.call
        yield call.kernel == number, "a sample is of another kernel"
        within = (
            call.thread_instructions <= stratum.thread_instructions
            and math.prod(call.grid) <= stratum.blocks
            and math.prod((*call.grid, *call.block)) <= stratum.nodes[0].threads
        )
        yield within, "a sample is larger than its stratum"
        for each in (call, *sample.predecessors):
            yield from _call(each, profile.kernels[each.kernel])
        yield from _memory(sample)


def _counts(stratum: Stratum, code: Kernel) -> _Checks:
    nodes, guards = stratum.nodes, stratum.guards
    yield bool(nodes) and nodes[0].pc == 0, "the DFSG lacks its first node"
    runs = {pc: each for each in nodes for pc in range(each.pc, each.pc + each.instructions)}
    warps = sum(each.warps * each.instructions for each in nodes)
    threads = sum(each.threads * each.instructions for each in nodes)
    threads -= sum(each.threads - each.taken_threads for each in guards)
    # The lanes of a copy that only fill with zeros are not counted.
    copying = sum(node.threads for pc, node in runs.items() if code.body[pc].copied_to)
    threads_fit = threads - copying <= stratum.thread_instructions <= threads
    # Parts of a warp may join inside a node, at a barrier, so warps need not add up exactly.
    warps_fit = max(warps, threads) <= 32 * stratum.warp_instructions <= 32 * warps
    yield warps_fit and threads_fit, "the DFSG does not add up"
    yield (
        stratum.launches <= stratum.blocks <= nodes[0].warps,
        "too many launches or blocks",
    )

    for guard in guards:
        ran = guard.pc in runs and guard.warps <= guard.threads == runs[guard.pc].threads
        ordered = (
            guard.divergent_warps <= guard.taken_warps <= guard.warps
            and guard.divergent_taken_threads <= guard.taken_threads <= guard.threads
        )
        yield ran and ordered, f"the counts of guard {guard.pc} are impossible"
    for access in stratum.accesses:
        strides = access.lane_stride, access.trip_stride, access.block_stride
        possible = (
            access.pc in runs
            and all(abs(each or 0) < _LONGEST_STRIDE for each in strides)
            and access.requests <= access.threads <= runs[access.pc].threads
            and max(access.sectors, access.bank_passes) <= 8 * access.threads
            and access.low <= access.high
            and len(access.reuse) == (REUSE_BUCKETS if access.sectors else 0)
        )
        yield possible, f"the counts of access {access.pc} are impossible"
    for loop in stratum.loops:
        most = runs[loop.header].threads if loop.header in runs else 0
        possible = all(
            histogram and all(count <= total <= most for count, total in histogram)
            for histogram in (loop.by_thread, loop.by_warp)
        )
        yield possible, f"the trips of loop {loop.header} are impossible"


def _call(call: Call, kernel: KernelProfile) -> _Checks:
    code, threads = kernel.code, math.prod((*call.grid, *call.block))
    yield math.prod(call.block) <= 1024, "a block has too many threads"
    possible = threads <= call.thread_instructions <= kernel.thread_instructions
    yield possible, "a launch's instructions do not fit its grid and its kernel"
    yield len(call.params) == 2 * code.param_bytes, "a launch's parameters are not its kernel's"
    addresses = [each.address for each in call.buffers]
    sized = sum(each.size for each in call.buffers) <= MAX_LIVE_BYTES
    yield sized and addresses == sorted(addresses), "a launch's buffers are impossible"
    for pointer in call.pointers:
        placed = pointer.param_offset + 8 <= code.param_bytes and pointer.buffer in addresses
        yield placed, "a pointer is outside the parameters, or names no buffer"
    stored = {each.name for each in code.variables if each.space in ("global", "const")}
    yield stored <= {each.symbol for each in call.buffers}, "a variable has no buffer"


def _memory(sample: Sample) -> _Checks:
    inherited = [each for event in sample.inherited for each in event]
    ranges = (*sample.touched, *inherited, *sample.steered_ranges.values())
    yield all(each.low <= each.high for each in ranges), "a range ends before it starts"
    sized = all(each.high - each.low <= MAX_LIVE_BYTES for each in inherited)
    yield sized, "a range is larger than the device's memory"
    for table in sample.tables:
        inside = any(
            0 <= table.address - each.address <= each.size - table.size
            for each in sample.call.buffers
        )
        yield inside and _is_filled(table), "a table does not fit its buffer or its records"
        has_pointers = any(each.pointers for part in table.stretches for each in part.columns)
        yield table.element_bytes >= 4 or not has_pointers, "a table is too narrow for pointers"


def _is_filled(table: Table) -> bool:
    widths = {len(each.columns) for each in table.stretches}
    record_bytes = min(widths) * table.element_bytes
    records = sum(each.records for each in table.stretches)
    whole = not table.size % table.element_bytes
    return len(widths) == 1 and whole and records == -(-table.size // record_bytes)
