"""The records that hold the machine's parameters and state. Times are in SM cycles unless noted."""

from typing import Any

import numpy as np

from synth.emulator.state import BARRIERS
from synth.jit import record_pointer
from synth.timing.moments import STALL_CAUSES
from synth.timing.pointers import record_table

INT_UNIT, FP32_UNIT, FP64_UNIT, SFU_UNIT, MEMORY_UNIT = range(UNITS := 5)

# What an instruction does, and what a packet asks for. An arrival is a barrier that does not wait.
READ, WRITE, UNCACHED_READ, ATOMIC, FENCE, ARRIVAL = range(6)
CONSTANT_SPACE, SHARED_SPACE, GLOBAL_SPACE, LOCAL_SPACE, GENERIC_SPACE = range(5)

SECTORS_PER_LINE = 4
MAX_WARPS = 64
MAX_L1_BANKS = 4
MAX_DRAM_BANKS = 32
MAX_BANK_GROUPS = 8
ACCESS_QUEUE = 32
OPERAND_GROUP = 4

_I8, _I4, _I2, _I1, _U4, _U2 = np.int64, np.int32, np.int16, np.int8, np.uint32, np.uint16
_ADDRESS = np.int64


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


WORD = _record(value=_I8)

PACKET = _record(
    next=_ADDRESS,
    ready=_I8,
    sector=_I8,  # within its DRAM channel, once the packet has left the SM
    warp=_ADDRESS,
    last_merged=_ADDRESS,  # a circular list of the packets that wait for this one's data
    instruction=_ADDRESS,
    bytes=_U4,  # a bit for each byte written; in DRAM, the sectors left to transfer
    row=_I4,
    line=_U2,  # the cache line that it fills
    slice=_U2,
    merged=_I2,
    kind=_I1,
    bank=_I1,
)
QUEUE = _record(head=_ADDRESS, tail=_ADDRESS, count=_I8)

LINE = _record(
    tag=_U4,
    used=_U2,  # its set's count of uses, which wraps
    next_in_bucket=_U2,
    older=_U2,
    newer=_U2,
    valid=_I1,  # these three have a bit for each sector
    reserved=_I1,
    dirty=_I1,
)
SECTOR = _record(
    written=_U4,  # while it is dirty but not valid, a bit for each byte written
    fetch=_I4,  # while it is reserved, the number of its packet
)
RECENCY = _record(oldest=_U2, newest=_U2, evictable=_U2)
CACHE_SET = _record(clean=RECENCY, dirty=RECENCY, occupied=_U2, uses=_U2)
BUCKET = _record(first=_U2)
CACHE = _record(
    lines=_ADDRESS,
    sectors=_ADDRESS,
    sets=_ADDRESS,
    buckets=_ADDRESS,
    bucket_shift=_I8,
    ways=_I8,
    protected_dirty_lines=_I8,
    dirty_lines=_I8,
    fetches=_I8,
    max_fetches=_I8,
    max_merged=_I8,
)

# An SM and a slice each begin with their input port, so that its address is theirs.
INPUT_PORT = _record(packets=QUEUE, next_contender=_ADDRESS, asking_since=_I8)
OUTPUT_PORT = _record(alarm=_I8, first_contender=_ADDRESS, last_contender=_ADDRESS)

INSTRUCTION = _record(
    unit=_I1,
    kind=_I1,
    space=_I1,
    has_addresses=_I1,
    word_bytes=_I1,
    collect_cycles=_I1,
    latency=_I2,
    interval=_I2,
    results=_I2,  # the first operands are the results
    operand_groups=_I2,
    result=_I4,
    operands=_ADDRESS,
    executed=_I8,
)
OPERAND = _record(register=_I4)

TRACE = _record(start=_ADDRESS, end=_ADDRESS, next_page=_ADDRESS, pages=_I8)
WARP = _record(
    instruction=_ADDRESS,  # the next to issue, or NULL
    scoreboard=_ADDRESS,
    sub_core=_ADDRESS,
    sm=_ADDRESS,
    not_before=_I8,  # a moment
    last_result=_I8,
    run_left=_I4,
    stores=_I4,
    loads=_I4,
    seat=_I1,  # its place in the scheduler
    index=_I1,  # in its block
    phase=_I1,
    barrier=_I1,
    trace=TRACE,
    last_store=_I8,
    block=_ADDRESS,
    age=_I8,
    first_thread=_I8,  # among all of the machine's threads
)
BARRIER = _record(arrived=_I2, expected=_I2)
BLOCK = _record(
    warps=_ADDRESS,
    emulated=_ADDRESS,  # the emulator's warps
    resident=_I8,
    running_warps=_I8,  # have not exited
    live_warps=_I8,  # have not drained
    started=_I8,
    finished=_I8,
    barriers=(BARRIER, BARRIERS),
)

PIPELINE = _record(free=_I8, last_start=_I8, results_due=_I8)
SEAT = _record(ready=_I8, unit=_I8)
SUB_CORE = _record(
    alarm=_I8,
    sm=_ADDRESS,
    warps=_ADDRESS,
    seats=_I8,
    last_seat=_I8,
    last_issue=_I8,
    first_collector_free=_I8,
    second_collector_free=_I8,
    waiting_accesses=_I8,
    port_free=(_I8, UNITS),  # moments
    pipelines=(PIPELINE, UNITS),
    seat=(SEAT, MAX_WARPS),
)

ACCESS = _record(
    warp=_ADDRESS,
    instruction=_ADDRESS,
    issued=_I8,
    space=_I8,
    shared_cycles=_I8,
    sectors=QUEUE,
)
L1_BANK = _record(
    due=_I8,  # the cycle of its next look-up, or NEVER
    needs_miss_queue=_I8,  # all ones when that look-up is known not to hit
    sectors=QUEUE,
    entered=_I8,
    last_entry=_I8,
    last_lookup=_I8,
    lookups=_ADDRESS,  # the cycles of the latest look-ups
)
SM = _record(
    requests=INPUT_PORT,
    replies=OUTPUT_PORT,
    load_store_alarm=_I8,
    dispatch_alarm=_I8,
    blocks=_ADDRESS,
    warps=_ADDRESS,
    resident_blocks=_I8,
    busy_since=_I8,
    last_collected=(_I8, UNITS),
    accesses_issued=_I8,
    accesses_started=_I8,
    accesses_done=_I8,
    load_store_cycle=_I8,
    waits_for=_I8,
    last_bypass=_I8,
    last_request=_I8,
    last_writeback=_I8,
    l1=CACHE,
    banks=(L1_BANK, MAX_L1_BANKS),
    accesses=(ACCESS, ACCESS_QUEUE),
)

SLICE = _record(
    replies=INPUT_PORT,
    requests=OUTPUT_PORT,
    alarm=_I8,
    channel=_ADDRESS,
    arrived=QUEUE,
    delayed=QUEUE,
    lookups=QUEUE,
    fills=QUEUE,
    index=_I8,
    last_admission=_I8,
    last_reply=_I8,
    port_free=_I8,
    dram_requests=_I8,
    waits_for=_I8,
    cache=CACHE,
)

# DRAM keeps its times in its own cycles.
DRAM_BANK = _record(
    requests=QUEUE,
    current=_ADDRESS,
    open_row=_I8,
    column_ready=_I8,
    is_writing=_I8,
    precharge_ready=_I8,
    activate_ready=_I8,
)
CHANNEL = _record(
    alarm=_I8,
    arriving=QUEUE,
    queued=_I8,
    busy_banks=_I8,
    first_bank=_I8,
    cycle=_I8,
    activations_from=_I8,
    activations=_I8,
    bus_ready=(_I8, 2),  # for a read, and for a write
    group_ready=(_I8, MAX_BANK_GROUPS),
    banks=(DRAM_BANK, MAX_DRAM_BANKS),
)
DRAM = _record(
    cycles_per_sm_cycle=np.float64,
    sm_cycles_per_cycle=np.float64,
    latency=_I8,
    queue=_I8,
    bank_mask=_I8,
    group_mask=_I8,
    **dict.fromkeys(["ccd", "ccdl", "rrd", "rcd", "ras", "rp", "rc", "cl"], _I8),
    rcd_write=_I8,
    read_to_write=_I8,
    write_to_read=_I8,
    read_to_precharge=_I8,
    write_to_precharge=_I8,
)

BIT_MATRIX = _record(by_byte=(_I8, (4, 256)))
ADDRESS_MAP = _record(
    channels=_I8,
    odd_sets=_I8,  # the number of sets is this times a power of two
    set_bits=_I8,
    interleave_bits=_I8,
    slices_per_channel=_I8,
    bank_and_row=BIT_MATRIX,
    line_in_slice=BIT_MATRIX,
    set_hash=BIT_MATRIX,
)

COUNTERS = _record(
    warp_instructions=_I8,
    active_lanes=_I8,
    warp_cycles=_I8,
    sm_cycles=_I8,
    l1_accesses=_I8,
    l1_misses=_I8,
    l2_accesses=_I8,
    l2_misses=_I8,
    dram_reads=_I8,
    dram_writes=_I8,
    dram_activations=_I8,
    stalls=(_I8, len(STALL_CAUSES)),
)
GRID = _record(
    instructions=_ADDRESS,
    blocks=_I8,
    blocks_per_sm=_I8,
    warps_per_block=_I8,
    started_blocks=_I8,
    finished_blocks=_I8,
    polls=_I8,
    slots=_ADDRESS,  # a stack of the emulator's free block slots
    free_slots=_I8,
    has_every_slot=_I8,
    faulted_warp=_ADDRESS,
    pause_at=_I8,  # warp instructions
)
MACHINE = _record(
    now=_I8,
    wheel=_ADDRESS,
    wheel_words=_I8,
    alarms=_ADDRESS,
    packets=_ADDRESS,
    free_packet=_ADDRESS,
    fresh_packet=_ADDRESS,
    free_page=_ADDRESS,
    fresh_page=_ADDRESS,
    slices=_ADDRESS,
    sub_cores_per_sm=_I8,
    greedy=_I8,
    threads=_I8,
    shared_latency=_I8,
    l1_latency=_I8,
    l1_bank_mask=_I8,
    l1_set_mask=_I8,
    l1_history_mask=_I8,
    l1_miss_queue=_I8,
    port_packets=_I8,
    l2_latency=_I8,
    l2_queue=_I8,
    l2_dram_requests=_I8,
    grid=GRID,
    counters=COUNTERS,
    dram=DRAM,
    scratch=(_I8, 64),
    address_map=ADDRESS_MAP,
)

as_block = record_pointer(BLOCK)
as_channel = record_pointer(CHANNEL)
as_input_port = record_pointer(INPUT_PORT)
as_instruction = record_pointer(INSTRUCTION)
as_machine = record_pointer(MACHINE)
as_packet = record_pointer(PACKET)
as_slice = record_pointer(SLICE)
as_sm = record_pointer(SM)
as_sub_core = record_pointer(SUB_CORE)
as_warp = record_pointer(WARP)

block_at = record_table(BLOCK)
bucket_at = record_table(BUCKET)
instruction_at = record_table(INSTRUCTION)
line_at = record_table(LINE)
operand_at = record_table(OPERAND)
packet_at = record_table(PACKET)
sector_at = record_table(SECTOR)
set_at = record_table(CACHE_SET)
slice_at = record_table(SLICE)
warp_at = record_table(WARP)
word_at = record_table(WORD)
