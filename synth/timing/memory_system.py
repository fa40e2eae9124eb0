"""Everything beyond the SMs, run for one window: crossbar, DRAM, L2, and the crossbar back."""

from numba import int64

from synth.jit import Record, inlined, internal
from synth.timing.address_map import slice_and_set
from synth.timing.cache import expect
from synth.timing.crossbar import run_crossbar
from synth.timing.dram import collect_requests, run_channel
from synth.timing.l2 import run_slice
from synth.timing.layout import LINK, channel_at, link_at, slice_at
from synth.timing.moments import TICK_BITS
from synth.timing.packets import gather, pop, push
from synth.timing.pointers import address_of
from synth.timing.turns import is_wanted

_LINK_BYTES = LINK.itemsize


@inlined
def _route(memory: Record, link: Record, number: int) -> None:
    tag, port, set_index = -1, 0, 0
    while link.unrouted.count:
        packet = pop(link.unrouted)
        if packet.sector >> 2 != tag:
            tag = packet.sector >> 2
            port, set_index = slice_and_set(memory.address_map, tag)
            expect(slice_at(memory.slices, port).cache, set_index, tag)
        packet.source, packet.port, packet.place = number, port, set_index
        push(link.requests.packets, packet)


@internal
def run_memory_system(memory: Record) -> None:
    """Takes the requests of the window before `memory.now`, and finds the replies of the one after.

    No request is looked up for two windows, so neither side needs the other's current one.
    """
    now, window = int64(memory.now) << TICK_BITS, int64(memory.window) << TICK_BITS
    links = memory.requests.input_count
    if is_wanted(memory.turn):
        requests = address_of(link_at(memory.links, 0).unrouted)
        gather(requests, _LINK_BYTES, links, address_of(memory.walks[0]))
    for number in range(links):
        _route(memory, link_at(memory.links, number), number)
    run_crossbar(memory.requests, now)
    for number in range(memory.address_map.channels):
        channel = channel_at(memory.channels, number)
        if channel.busy_banks or channel.arriving.count:
            run_channel(memory, channel, now + 2 * window)
        for part in range(memory.address_map.slices_per_channel):
            l2_slice = slice_at(channel.slices, part)
            if l2_slice.requests.packets.count or l2_slice.from_dram.count:
                run_slice(memory, l2_slice, now + 2 * window)
        collect_requests(memory, channel)
    run_crossbar(memory.replies, now + 2 * window)
