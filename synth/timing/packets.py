"""Packets, each about one sector, and the queues that hold them."""

from synth.jit import Record, inlined, internal
from synth.timing.layout import PACKET, as_packet, as_queue, queue_at
from synth.timing.pointers import NULL, address_of, prefetch

_PACKET_BYTES = PACKET.itemsize


@inlined
def new_packet(pool: Record, kind: int, sector: int) -> Record:
    if pool.free == NULL:
        packet = as_packet(pool.fresh)
        pool.fresh += _PACKET_BYTES
    else:
        packet = as_packet(pool.free)
        pool.free = packet.next
        prefetch(pool.free)
    packet.kind = kind
    packet.sector = sector
    return packet


@inlined
def free_packet(pool: Record, packet: Record) -> None:
    packet.next = pool.free
    pool.free = address_of(packet)


@inlined
def _last_link(queue: Record) -> Record:
    # `head` opens a queue as `next` opens a packet, so an empty queue is its own last link.
    return as_packet(queue.tail if queue.count else address_of(queue))


@inlined
def push(queue: Record, packet: Record) -> None:
    _last_link(queue).next = address_of(packet)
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
def move_all(source: Record, queue: Record) -> None:
    if source.count:
        _last_link(queue).next = source.head
        queue.tail = source.tail
        queue.count += source.count
        source.count = 0


@internal
def gather(first_queue: int, stride: int, queues: int, walks: int) -> None:
    """Brings the packets of several queues over from the other thread's core.

    Following one link takes a whole trip between the cores, so the queues are walked in turns.
    """
    count = 0
    for number in range(queues):
        queue, walk = as_queue(first_queue + number * stride), queue_at(walks, count)
        walk.head, walk.count = queue.head, queue.count
        count += queue.count > 0
    while count:
        going_on = 0
        for number in range(count):
            walk, kept = queue_at(walks, number), queue_at(walks, going_on)
            prefetch(walk.head)
            kept.head, kept.count = as_packet(walk.head).next, walk.count - 1
            going_on += kept.count > 0
        count = going_on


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
