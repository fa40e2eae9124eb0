"""The two crossbars, SMs to L2 slices and back.

An input is a queue whose head blocks the packets behind it. An output takes one packet a cycle,
from the input that has asked longest. GPGPU-Sim goes round the inputs instead, but without its
small disturbances that locks identical SMs into convoys, which took up to 56% too long.
"""

from synth.jit import Record, inlined
from synth.timing.layout import as_input_port, as_packet, as_sm, as_warp, slice_at
from synth.timing.packets import pop, push
from synth.timing.pointers import NULL, address_of
from synth.timing.wheel import wake


@inlined
def _ask(machine: Record, source: Record, output: Record, since: int) -> None:
    source.asking_since = since
    first = as_input_port(output.first_contender)
    if output.first_contender == NULL or since < first.asking_since:
        source.next_contender = output.first_contender
        output.first_contender = address_of(source)
        wake(machine, output.alarm, since)
    else:
        before = as_input_port(output.last_contender)
        if since < before.asking_since:
            before = first
            while as_input_port(before.next_contender).asking_since <= since:
                before = as_input_port(before.next_contender)
        source.next_contender = before.next_contender
        before.next_contender = address_of(source)
    if source.next_contender == NULL:
        output.last_contender = address_of(source)


@inlined
def _request_output(machine: Record, packet: Record) -> Record:
    return slice_at(machine.slices, packet.slice).requests


@inlined
def _reply_output(packet: Record) -> Record:
    return as_sm(as_warp(packet.warp).sm).replies


@inlined
def send_request(machine: Record, sm: Record, packet: Record) -> None:
    push(sm.requests.packets, packet)
    if sm.requests.packets.count == 1:
        _ask(machine, sm.requests, _request_output(machine, packet), packet.ready)


@inlined
def send_reply(machine: Record, l2_slice: Record, packet: Record) -> None:
    push(l2_slice.replies.packets, packet)
    if l2_slice.replies.packets.count == 1:
        _ask(machine, l2_slice.replies, _reply_output(packet), packet.ready)


@inlined
def choose_input(machine: Record, output: Record) -> int:
    """The address of the input that the output serves in this cycle, or NULL."""
    if output.first_contender == NULL:
        return NULL
    source = as_input_port(output.first_contender)
    if source.asking_since > machine.now:
        wake(machine, output.alarm, source.asking_since)
        return NULL
    output.first_contender = source.next_contender
    if source.next_contender != NULL:
        since = as_input_port(source.next_contender).asking_since
        wake(machine, output.alarm, max(since, machine.now + 1))
    return address_of(source)


@inlined
def _ask_again(machine: Record, source: Record, served: Record, output: Record) -> None:
    # Outputs choose in order, so a later one can serve the same input in the same cycle.
    earliest = machine.now + (output.alarm <= served.alarm)
    _ask(machine, source, output, max(earliest, as_packet(source.packets.head).ready))


@inlined
def take_request(machine: Record, source: Record, served: Record) -> Record:
    packet = pop(source.packets)
    if source.packets.count:
        output = _request_output(machine, as_packet(source.packets.head))
        _ask_again(machine, source, served, output)
    return packet


@inlined
def take_reply(machine: Record, source: Record, served: Record) -> Record:
    packet = pop(source.packets)
    if source.packets.count:
        _ask_again(machine, source, served, _reply_output(as_packet(source.packets.head)))
    return packet
