"""The main loop: runs the units whose alarms are set, cycle by cycle."""

from synth.jit import Record, compiled, inlined, internal, trailing_zeros
from synth.timing import l1, l2, wheel
from synth.timing.crossbar import choose_input, take_reply
from synth.timing.dispatcher import run_dispatcher
from synth.timing.dram import run_channel
from synth.timing.layout import as_channel, as_machine, as_slice, as_sm, as_sub_core, word_at
from synth.timing.load_store import run_load_store
from synth.timing.pointers import NULL
from synth.timing.scheduler import run_scheduler

FINISHED, PAUSED, STUCK, NEEDS_SLOTS = range(4)


@internal
def _run_reply_port(machine: Record, sm: Record) -> None:
    source = choose_input(machine, sm.replies)
    if source != NULL:
        l2_slice = as_slice(source)
        l1.receive(machine, sm, take_reply(machine, l2_slice.replies, sm.replies))
        if l2_slice.waits_for == l2.WAITS_FOR_PORT:
            wheel.wake(machine, l2_slice.alarm, machine.now + 1)


@inlined
def _ring(machine: Record, alarm: Record) -> None:
    if alarm.role == wheel.SCHEDULER:
        run_scheduler(machine, as_sub_core(alarm.unit))
    elif alarm.role == wheel.REQUEST_PORT:
        l2.run_request_port(machine, as_slice(alarm.unit))
    elif alarm.role == wheel.L2_SLICE:
        l2.run_slice(machine, as_slice(alarm.unit))
    elif alarm.role == wheel.REPLY_PORT:
        _run_reply_port(machine, as_sm(alarm.unit))
    elif alarm.role == wheel.LOAD_STORE:
        l1.retry(as_sm(alarm.unit))
        run_load_store(machine, as_sm(alarm.unit))
    elif alarm.role == wheel.DRAM_CHANNEL:
        run_channel(machine, as_channel(alarm.unit))
    else:
        run_dispatcher(machine, as_sm(alarm.unit))


@inlined
def _lacks_slot(grid: Record) -> bool:
    return not (grid.free_slots or grid.has_every_slot)


@compiled
def run(machine_address: int) -> int:
    """Runs until the grid has finished, it is time to pause, or no unit has anything to do."""
    machine = as_machine(machine_address)
    last_busy = machine.now
    while machine.grid.finished_blocks < machine.grid.blocks:
        if machine.counters.warp_instructions >= machine.grid.pause_at:
            return PAUSED
        while word_at(wheel.row_of(machine, machine.now), 0).value == 0:
            machine.now += 1
            if machine.now - last_busy > wheel.HORIZON:
                return STUCK
        row = wheel.row_of(machine, machine.now)
        summary = word_at(row, 0)
        while summary.value:
            index = trailing_zeros(summary.value)
            alarms = word_at(row, index)
            while alarms.value:
                alarm = wheel.alarm_at(machine.alarms, index * 64 + trailing_zeros(alarms.value))
                if alarm.role == wheel.DISPATCHER and _lacks_slot(machine.grid):
                    return NEEDS_SLOTS
                alarms.value &= alarms.value - 1
                _ring(machine, alarm)
            summary.value &= ~(1 << index)
        last_busy = machine.now
        machine.now += 1
    return FINISHED
