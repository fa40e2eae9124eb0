"""A crossbar: one takes requests from the SMs to the L2 slices, and another brings the replies.

An input is a queue whose head blocks the packets behind it. An output takes one packet a cycle,
from the input that has asked longest, so a packet's turn is known as soon as it asks. GPGPU-Sim
goes round the inputs instead, but without its small disturbances that locks identical SMs into
convoys, which took up to 56% too long.
"""

from numba import int64

from synth.jit import Record, inlined, internal, trailing_zeros
from synth.timing.layout import as_input, as_output, as_packet, word_at
from synth.timing.moments import TICK_BITS
from synth.timing.packets import pop, push
from synth.timing.pointers import NULL, address_of


@inlined
def _input(crossbar: Record, number: int) -> Record:
    return as_input(crossbar.inputs + number * crossbar.input_stride)


@inlined
def _ask(crossbar: Record, number: int, start: int, end: int) -> None:
    """Enters an input in the window's calendar, which has a bit for each input and cycle."""
    source = _input(crossbar, number)
    head = as_packet(source.packets.head)
    # Outputs choose in order, so a later one can serve the same input in the same cycle.
    free = source.granted + (crossbar.period if head.port <= source.last_port else 0)
    source.asks_at = tick = max(head.ready, free, start)
    cycle = (min(tick, end) - start) >> TICK_BITS
    word_at(crossbar.calendar, cycle * crossbar.words + (number >> 6)).value |= 1 << (number & 63)


@inlined
def _grant(crossbar: Record, source: Record) -> bool:
    """Sends an input's first packet. False if it must then wait for room at the output."""
    packet = pop(source.packets)
    output = as_output(crossbar.outputs + int64(packet.port) * crossbar.output_stride)
    source.granted, source.last_port = max(source.asks_at, output.free), packet.port
    output.free = source.granted + crossbar.period
    packet.ready = source.granted + crossbar.delay
    push(output.packets, packet)
    output.received += 1
    if output.packets.count <= crossbar.capacity:
        return True
    source.held_by, source.ticket = address_of(output), output.received - crossbar.capacity
    return False


@inlined
def _is_free(source: Record) -> bool:
    if source.held_by != NULL:
        output = as_output(source.held_by)
        if output.received - output.packets.count >= source.ticket:
            source.held_by = NULL
    return bool(source.held_by == NULL)


@internal
def run_crossbar(crossbar: Record, start: int, end: int) -> None:
    """Gives a turn to every packet that asks for one between these ticks."""
    asking = False
    for number in range(crossbar.input_count):
        source = _input(crossbar, number)
        if source.packets.count and _is_free(source):
            _ask(crossbar, number, start, end)
            asking = True
    if not asking:
        return
    entry = 0
    for _ in range((end - start) >> TICK_BITS):
        for part in range(crossbar.words):
            inputs = word_at(crossbar.calendar, entry)
            entry += 1
            while inputs.value:
                waiting, inputs.value = inputs.value, 0
                while waiting:
                    number = part << 6 | trailing_zeros(waiting)
                    waiting &= waiting - 1
                    source = _input(crossbar, number)
                    if _grant(crossbar, source) and source.packets.count:
                        _ask(crossbar, number, start, end)
