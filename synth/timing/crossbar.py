"""A crossbar: one takes requests from the SMs to the L2 slices, and another brings the replies.

An input is a queue whose head blocks the packets behind it. An output takes one packet a cycle, and
goes round the inputs that ask for it. Outputs choose in order, so a later one can serve the same
input in the same cycle. Cycles here are the crossbar's own, counted from the window's first.
"""

from numba import int64

from synth.jit import Array, Record, inlined, internal, trailing_zeros
from synth.timing.layout import PORT_WORDS, as_input, as_output, as_packet, word_at
from synth.timing.packets import pop, push

_NONE = -1


@inlined
def _input(crossbar: Record, number: int) -> Record:
    return as_input(crossbar.inputs + number * crossbar.input_stride)


@inlined
def _output(crossbar: Record, number: int) -> Record:
    return as_output(crossbar.outputs + number * crossbar.output_stride)


@inlined
def _word(port: int) -> int:
    return port >> 6 & (PORT_WORDS - 1)


@inlined
def _first_after(ports: Array, words: int, after: int) -> int:
    """The first port of a set that comes after this one, or _NONE."""
    word = _word(max(after, 0))
    bits = ports[word] & (-2 << (after & 63) if after >= 0 else -1)
    while word + 1 < words and not bits:
        word += 1
        bits = ports[word & (PORT_WORDS - 1)]
    found: int = word << 6 | trailing_zeros(bits) | -(bits == 0)
    return found


@inlined
def _ask(crossbar: Record, number: int) -> None:
    source = _input(crossbar, number)
    port = int64(as_packet(source.packets.head).port)
    output = _output(crossbar, port)
    source.is_asking = True
    output.askers[_word(number)] |= 1 << (number & 63)
    output.asker_count += 1
    crossbar.wanted[_word(port)] |= 1 << (port & 63)


@inlined
def _ask_when_ready(crossbar: Record, number: int) -> None:
    """Enters an input in the window's calendar, which has a bit for each input and cycle."""
    wait = as_packet(_input(crossbar, number).packets.head).ready - crossbar.first_tick
    cycle = (max(wait, 0) + crossbar.period - 1) // crossbar.period
    if cycle < crossbar.cycles:
        entry = cycle * crossbar.input_words + _word(number)
        word_at(crossbar.calendar, entry).value |= 1 << (number & 63)


@inlined
def _serve(crossbar: Record, port: int, tick: int) -> None:
    output = _output(crossbar, port)
    later = _first_after(output.askers, crossbar.input_words, output.last_served)
    first = _first_after(output.askers, crossbar.input_words, _NONE)
    number = output.last_served = first if later == _NONE else later
    output.askers[_word(number)] &= ~(1 << (number & 63))
    output.asker_count -= 1
    crossbar.wanted[_word(port)] &= ~((output.asker_count == 0) << (port & 63))
    source = _input(crossbar, number)
    packet = pop(source.packets)
    packet.ready = tick + crossbar.delay
    push(output.packets, packet)
    source.is_asking = False
    if source.packets.count and as_packet(source.packets.head).ready <= tick:
        _ask(crossbar, number)
    elif source.packets.count:
        _ask_when_ready(crossbar, number)


@inlined
def _run_cycle(crossbar: Record, cycle: int) -> None:
    for word in range(crossbar.input_words):
        entry = word_at(crossbar.calendar, cycle * crossbar.input_words + word)
        ready, entry.value = entry.value, 0
        while ready:
            _ask(crossbar, word << 6 | trailing_zeros(ready))
            ready &= ready - 1
    port = _first_after(crossbar.wanted, crossbar.output_words, _NONE)
    while port != _NONE:
        if _output(crossbar, port).packets.count < crossbar.capacity:
            _serve(crossbar, port, crossbar.first_tick + cycle * crossbar.period)
        port = _first_after(crossbar.wanted, crossbar.output_words, port)


@internal
def run_crossbar(crossbar: Record, end: int) -> None:
    """Runs the cycles that begin before this tick."""
    crossbar.first_tick += crossbar.cycles * crossbar.period
    crossbar.cycles = (end - crossbar.first_tick + crossbar.period - 1) // crossbar.period
    has_packets = False
    for number in range(crossbar.input_count):
        source = _input(crossbar, number)
        has_packets |= source.packets.count > 0
        if source.packets.count and not source.is_asking:
            _ask_when_ready(crossbar, number)
    for cycle in range(crossbar.cycles if has_packets else 0):
        _run_cycle(crossbar, cycle)
