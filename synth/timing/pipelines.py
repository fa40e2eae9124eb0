"""A sub-core's two operand collectors and its arithmetic pipelines.

Nothing later can delay an instruction in them, so its whole path is worked out when it issues.
"""

from synth.jit import Record, inlined
from synth.timing import seats
from synth.timing.layout import BANKS_READ, MAX_REGISTER_BANKS, MEMORY_UNIT
from synth.timing.moments import DEPENDENCY, MEMORY_BUSY, UNIT_BUSY, moment
from synth.timing.scoreboard import set_results

_WRITEBACK_CYCLES = 2
_TRACKED_CYCLES = 63
_BANK_MASK = MAX_REGISTER_BANKS - 1


@inlined
def _read_registers(sub_core: Record, instruction: Record, entered: int) -> int:
    """A bank gives or takes two registers a cycle, so its time is in half cycles.

    The result is written later, but takes its turn now, which loads the bank as much.
    """
    last = first = 2 * entered + 1
    for place in range(BANKS_READ):
        bank, reads = instruction.banks[place] & _BANK_MASK, instruction.bank_reads[place]
        free = sub_core.bank_free[bank] = max(sub_core.bank_free[bank], first) + reads
        last = max(last, free if reads else 0)
    sub_core.bank_free[instruction.result_bank & _BANK_MASK] += instruction.results
    return last >> 1


@inlined
def collect_operands(sm: Record, sub_core: Record, instruction: Record, issued: int) -> int:
    """The first cycle in which the unit could start the instruction."""
    unit = instruction.unit & 7
    # The sub-cores share one port for each kind of unit, and it serves the oldest first.
    entered = max(issued + 1, sub_core.first_collector_free, sm.last_collected[unit])
    sm.last_collected[unit] = entered
    cause = MEMORY_BUSY if unit == MEMORY_UNIT else UNIT_BUSY
    seats.hold_port(sub_core, unit, moment(entered, cause))
    collected = _read_registers(sub_core, instruction, entered)
    left: int = max(collected, sub_core.pipelines[unit].last_start)
    sub_core.first_collector_free = min(left, sub_core.second_collector_free)
    sub_core.second_collector_free = max(left, sub_core.second_collector_free)
    return left + 1


@inlined
def _start(pipeline: Record, instruction: Record, earliest: int) -> int:
    """A pipeline gives one result a cycle, so a short operation may wait behind a long one."""
    start: int = max(earliest, pipeline.free)
    due = pipeline.results_due >> min(start - pipeline.last_start, _TRACKED_CYCLES)
    if instruction.latency < _TRACKED_CYCLES:
        while due >> instruction.latency & 1:
            due >>= 1
            start += 1
        due |= 1 << instruction.latency
    pipeline.results_due = due
    pipeline.last_start = start
    pipeline.free = start + instruction.interval
    return start


@inlined
def execute(sm: Record, sub_core: Record, warp: Record, instruction: Record, now: int) -> None:
    earliest = collect_operands(sm, sub_core, instruction, now)
    start = _start(sub_core.pipelines[instruction.unit & 7], instruction, earliest)
    written = start + instruction.latency + _WRITEBACK_CYCLES
    set_results(warp, instruction, moment(written, DEPENDENCY))
    warp.last_result = max(warp.last_result, written)
