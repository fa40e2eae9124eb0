"""Packets, each about one sector, and the queues that hold them."""

from synth.jit import Record, inlined
from synth.timing.layout import PACKET, as_packet
from synth.timing.pointers import NULL, address_of, prefetch

_PACKET_BYTES = PACKET.itemsize


@inlined
def new_packet(machine: Record, kind: int, sector: int) -> Record:
    if machine.free_packet == NULL:
        packet = as_packet(machine.fresh_packet)
        machine.fresh_packet += _PACKET_BYTES
    else:
        packet = as_packet(machine.free_packet)
        machine.free_packet = packet.next
    packet.kind = kind
    packet.sector = sector
    return packet


@inlined
def free_packet(machine: Record, packet: Record) -> None:
    packet.next = machine.free_packet
    machine.free_packet = address_of(packet)


@inlined
def packet_number(machine: Record, packet: Record) -> int:
    offset: int = address_of(packet) - machine.packets
    return offset // _PACKET_BYTES


@inlined
def push(queue: Record, packet: Record) -> None:
    # `head` opens a queue as `next` opens a packet, so an empty queue is its own last link.
    last = as_packet(queue.tail if queue.count else address_of(queue))
    last.next = address_of(packet)
    queue.tail = address_of(packet)
    queue.count += 1


@inlined
def pop(queue: Record) -> Record:
    packet = as_packet(queue.head)
    queue.head = packet.next
    prefetch(packet.next)
    queue.count -= 1
    return packet


@inlined
def merge(fetch: Record, packet: Record) -> None:
    """Makes `packet` wait for the data that `fetch` brings."""
    if fetch.merged:
        last = as_packet(fetch.last_merged)
        packet.next = last.next
        last.next = address_of(packet)
    else:
        packet.next = address_of(packet)
    fetch.last_merged = address_of(packet)
    fetch.merged += 1


@inlined
def pop_merged(fetch: Record) -> Record:
    last = as_packet(fetch.last_merged)
    first = as_packet(last.next)
    last.next = first.next
    fetch.merged -= 1
    return first
