"""The main loop. Time passes in windows, within which the SMs and the memory system run apart.

A window is too short for a request to be answered in it. So each SM runs through it alone, which
keeps its state in the host's cache, and a second thread can run the memory system meanwhile.
"""

from synth.jit import Record, compiled, inlined, internal
from synth.timing import l1, turns
from synth.timing.dispatcher import run_dispatcher
from synth.timing.layout import SM, as_machine, as_memory_system, as_packet, link_at, sm_at
from synth.timing.load_store import catch_up
from synth.timing.memory_system import run_memory_system
from synth.timing.moments import NEVER, UNKNOWN
from synth.timing.packets import gather, move_all
from synth.timing.pointers import NULL, address_of
from synth.timing.scheduler import next_issue, run_schedulers

FINISHED, PAUSED, STUCK, NEEDS_SLOTS, YIELDED, _NO_REASON = range(6)

# Python sees Ctrl-C only between calls, and the next pause can be any number of cycles away.
_WINDOWS_PER_CALL = 4096
_SM_BYTES = SM.itemsize


@internal
def _begin_window(machine: Record, start: int, end: int) -> None:
    for number in range(machine.sm_count):
        sm = sm_at(machine.sms, number)
        if sm.resident_blocks:
            machine.now = start
            if sm.replies.count:
                l1.receive(machine, sm)
            if l1.retry(sm) or sm.accesses_done != sm.accesses_issued:
                catch_up(machine, sm)
            run_schedulers(machine, sm, end)


@inlined
def _next_to_dispatch(machine: Record) -> Record:
    earliest = sm_at(machine.sms, 0)
    for number in range(1, machine.sm_count):
        sm = sm_at(machine.sms, number)
        earliest = sm if sm.dispatch_due < earliest.dispatch_due else earliest
    return earliest


@internal
def _finish_window(machine: Record, end: int) -> bool:
    """An SM stops when it wants a block, and the first to want one goes on. False for no slot."""
    grid = machine.grid
    while True:
        sm = _next_to_dispatch(machine)
        if sm.dispatch_due >= end:
            return True
        if not (grid.free_slots or grid.has_every_slot or grid.started_blocks == grid.blocks):
            return False
        machine.now = sm.dispatch_due
        run_dispatcher(machine, sm)
        run_schedulers(machine, sm, end)


@internal
def _shift(packets: Record, sectors: int) -> None:
    packet = as_packet(packets.head)
    for _ in range(packets.count):
        packet.sector += sectors
        packet = as_packet(packet.next)


@internal
def _exchange(machine: Record) -> bool:
    """Hands each side the other's packets. False if nothing will ever happen again."""
    is_alive = False
    for number in range(machine.sm_count):
        sm, link = sm_at(machine.sms, number), link_at(machine.links, number)
        if sm.resident_blocks or sm.dispatch_due < NEVER:
            if machine.first_sector:
                _shift(sm.requests, machine.first_sector)
                _shift(link.replies.packets, -machine.first_sector)
            move_all(sm.requests, link.unrouted)
            move_all(link.replies.packets, sm.replies)
            sm.port_room = machine.port_packets - link.unrouted.count - link.requests.packets.count
            is_alive |= sm.unanswered > 0 or min(sm.dispatch_due, sm.lookup_due) < NEVER
            is_alive |= next_issue(machine, sm, 0) < UNKNOWN
    return is_alive


@inlined
def _reason_to_stop(machine: Record) -> int:
    if machine.grid.finished_blocks == machine.grid.blocks:
        return FINISHED
    if machine.is_stuck:
        return STUCK
    return PAUSED if machine.counters.warp_instructions >= machine.grid.pause_at else _NO_REASON


@inlined
def _run_sms(machine: Record, memory: Record, end: int) -> bool:
    """False if the window is unfinished for want of a slot."""
    if not machine.is_in_window:
        if turns.is_wanted(memory.turn):
            replies = address_of(sm_at(machine.sms, 0).replies)
            gather(replies, _SM_BYTES, machine.sm_count, address_of(machine.walks[0]))
        _begin_window(machine, memory.now, end)
    machine.is_in_window = not _finish_window(machine, end)
    return not machine.is_in_window


@compiled
def run(machine_address: int) -> int:
    """Runs until a grid has finished, it is time to pause, or no unit has anything to do.

    The machine's neighbours run with it. Those that have any must be given every slot at once.
    """
    first = as_machine(machine_address)
    memory = as_memory_system(first.memory)
    last_window = memory.now + _WINDOWS_PER_CALL * memory.window
    while True:
        end = memory.now + memory.window
        if not first.is_in_window:
            address = machine_address
            while address != NULL:
                reason = _reason_to_stop(as_machine(address))
                if reason != _NO_REASON:
                    memory.stopped = address
                    return reason
                address = as_machine(address).neighbour
            if end > last_window:
                return YIELDED
            turns.offer(memory.turn)
        address = machine_address
        while address != NULL:
            if not _run_sms(as_machine(address), memory, end):
                return NEEDS_SLOTS
            address = as_machine(address).neighbour
        _run_if_unclaimed(memory)
        turns.wait(memory.turn)
        memory.now = end
        address = machine_address
        while address != NULL:
            machine = as_machine(address)
            machine.is_stuck = not _exchange(machine)
            address = machine.neighbour


@inlined
def _run_if_unclaimed(memory: Record) -> bool:
    if not turns.claim(memory.turn):
        return False
    run_memory_system(memory)
    turns.complete(memory.turn)
    return True


@compiled
def assist(memory_address: int) -> None:
    """On a second thread, runs the memory system whenever it can, until it is dismissed."""
    memory = as_memory_system(memory_address)
    while turns.is_wanted(memory.turn):
        if not _run_if_unclaimed(memory):
            turns.give_way()
