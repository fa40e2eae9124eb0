"""The records that hold the machine's parameters and state. Times are in SM cycles unless noted."""

from typing import Any

import numpy as np

from synth.emulator.state import BARRIERS, field_offset
from synth.jit import record_pointer
from synth.timing.moments import STALL_CAUSES
from synth.timing.pointers import record_table

INT_UNIT, FP32_UNIT, FP64_UNIT, SFU_UNIT, MEMORY_UNIT, TENSOR_UNIT = range(UNITS := 6)
UNIT_NAMES = ("integer", "fp32", "fp64", "sfu", "constant", "tensor")
"""As the models call them. Of the load/store unit's work, they name the rest by its memory."""

# What an instruction does, and what a packet asks for. An arrival is a barrier that does not wait.
# Of a packet's kinds, only the two writes have the bit of WRITE.
READ, WRITE, UNCACHED_READ, UNCACHED_WRITE, ATOMIC, FENCE, ARRIVAL = range(7)
CONSTANT_SPACE, SHARED_SPACE, GLOBAL_SPACE, LOCAL_SPACE, GENERIC_SPACE = range(5)

SECTORS_PER_LINE = 4
MAX_SMS = 256
MAX_WARPS = 64
MAX_L1_BANKS = 4
MAX_DRAM_BANKS = 32
MAX_BANK_GROUPS = 8
ACCESS_QUEUE = 32
USUAL_OPERANDS = 4
MAX_REGISTER_BANKS = 16
BANKS_READ = 2

# One access waits at the load/store unit's door, and two hold the collectors.
MAX_WAITING_ACCESSES = 3

_I8, _I4, _I2, _I1, _U4, _U1 = np.int64, np.int32, np.int16, np.int8, np.uint32, np.uint8
_ADDRESS = np.int64


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def _whole_lines(**fields: Any) -> np.dtype[Any]:
    """A record that fills whole lines of the host's cache."""
    return _record(**fields, padding=(_U1, -_record(**fields).itemsize % 64 or 64))


WORD = _record(value=_I8)
HALF = _record(value=_U4)

PACKET = _record(
    next=_ADDRESS,
    ready=_I8,
    sector=_I8,
    warp=_ADDRESS,
    last_merged=_ADDRESS,  # a circular list of the packets that wait for this one's data
    instruction=_ADDRESS,
    bytes=_U4,  # a bit for each byte written; in DRAM, the sectors left to transfer
    line=_I4,  # the cache line that it fills
    place=_I4,  # its set in L2; in DRAM, its row
    source=_U1,  # its SM; in DRAM, its bank
    port=_U1,  # the slice or the SM that it is going to
    merged=_U1,
    kind=_I1,
)
QUEUE = _record(head=_ADDRESS, tail=_ADDRESS, count=_I8)

POOL = _record(free=_ADDRESS, fresh=_ADDRESS)

CACHE = _record(
    tags=_ADDRESS,
    ranks=_ADDRESS,
    sectors=_ADDRESS,
    lines=_I8,
    stride=_I8,  # lines from one set to the next
    groups=_I8,  # of ways that are searched together
    uses=_I8,
    is_lru=_I8,
    protected_dirty_lines=_I8,
    dirty_lines=_I8,
    fetches=_I8,
    fills=_I8,
    max_fetches=_I8,
    max_merged=_I8,
)

INSTRUCTION = _whole_lines(
    unit=_I1,
    kind=_I1,
    space=_I1,
    has_addresses=_I1,
    word_bytes=_I1,
    result_bank=_I1,
    banks=(_I1, BANKS_READ),  # those of the register file that it reads most
    bank_reads=(_I1, BANKS_READ),
    latency=_I2,
    interval=_I2,
    results=_I2,  # the first operands are the results
    operand_count=_I2,
    is_unusual=_I1,  # it has several results or many operands, or is a fence
    result=_U4,
    usual_operands=(_U4, USUAL_OPERANDS),
    operands=_ADDRESS,
    executed=_I8,
)
OPERAND = _record(register=_I4)

TRACE = _record(start=_ADDRESS, end=_ADDRESS, next_page=_ADDRESS, pages=_I8)
WARP = _whole_lines(
    instruction=_ADDRESS,  # the next to issue, or NULL
    scoreboard=_ADDRESS,
    sub_core=_ADDRESS,
    not_before=_I8,  # a moment
    last_result=_I8,
    run_left=_I4,
    stores=_I4,
    loads=_I4,
    seat=_I1,  # its place in the scheduler
    index=_I1,  # in its block
    phase=_I1,
    barrier=_I1,
    awaits_load=_I1,
    trace=TRACE,
    last_store=_I8,
    block=_ADDRESS,
    sm=_ADDRESS,
    first_thread=_I4,  # among all of the machine's threads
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
SUB_CORE = _whole_lines(
    ready=(_I8, MAX_WARPS),  # these three have an entry for each seat
    units=(_I8, MAX_WARPS),
    ranks=(_I8, MAX_WARPS),
    key=_I8,
    number=_I8,
    seat_bytes=_I8,
    last_seat=_I8,
    last_issue=_I8,
    first_collector_free=_I8,
    second_collector_free=_I8,
    waiting_accesses=_I8,
    bank_free=(_I8, MAX_REGISTER_BANKS),  # half cycles
    port_free=(_I8, UNITS),  # moments
    pipelines=(PIPELINE, UNITS),
)
SEAT_OFFSETS = tuple(field_offset(SUB_CORE, name) for name in ("ready", "units", "ranks"))

ACCESS = _record(
    warp=_ADDRESS,
    instruction=_ADDRESS,
    issued=_I8,
    space=_I8,
    shared_cycles=_I8,
    sectors=QUEUE,
)
FILL = _record(cycle=_I8, line=_I8)
L1_BANK = _record(
    due=_I8,  # the cycle of its next look-up, or NEVER
    needs_miss_queue=_I8,  # these two are all ones when that look-up is known to need one
    needs_fetch=_I8,
    sectors=QUEUE,
    entered=_I8,
    last_entry=_I8,
    last_lookup=_I8,
    lookups=_ADDRESS,  # the cycles of the latest look-ups
)
SM = _whole_lines(
    dispatch_due=_I8,
    lookup_due=_I8,
    resident_blocks=_I8,
    sub_cores=_ADDRESS,
    warps=_ADDRESS,
    blocks=_ADDRESS,
    busy_since=_I8,
    requests=QUEUE,
    replies=QUEUE,
    port_room=_I8,
    unanswered=_I8,
    last_collected=(_I8, UNITS),
    accesses_issued=_I8,
    accesses_started=_I8,
    accesses_done=_I8,
    load_store_cycle=_I8,
    last_tag=_I8,
    last_line=_I8,
    last_bypass=_I8,
    last_request=_I8,
    last_arrival=_I8,
    last_writeback=_I8,
    fills=_ADDRESS,  # the latest
    released=_I8,
    l1=CACHE,
    banks=(L1_BANK, MAX_L1_BANKS),
    accesses=(ACCESS, ACCESS_QUEUE),
)

# From here to DRAM, times are in ticks.
PORT_WORDS = MAX_SMS // 64
INPUT = _record(packets=QUEUE, is_asking=_I8)
OUTPUT = _record(packets=QUEUE, last_served=_I8, asker_count=_I8, askers=(_I8, PORT_WORDS))
CROSSBAR = _record(
    inputs=_ADDRESS,
    input_stride=_I8,
    input_count=_I8,
    outputs=_ADDRESS,
    output_stride=_I8,
    calendar=_ADDRESS,
    input_words=_I8,
    output_words=_I8,
    wanted=(_I8, PORT_WORDS),  # a bit for each output that has an asker
    first_tick=_I8,  # of the window
    cycles=_I8,
    period=_I8,
    delay=_I8,
    capacity=_I8,
)
LINK = _record(requests=INPUT, replies=OUTPUT, unrouted=QUEUE)
SLICE = _whole_lines(
    replies=INPUT,
    requests=OUTPUT,
    to_dram=QUEUE,
    from_dram=QUEUE,
    number=_I8,
    last_reply=_I8,
    port_free=_I8,
    dram_requests=_I8,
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
    slices=_ADDRESS,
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
    cycles_per_tick=np.float64,
    ticks_per_cycle=np.float64,
    delay=_I8,  # ticks
    in_order=_I8,
    group_shift=_I8,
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
    slice_hash=BIT_MATRIX,
    line_in_slice=BIT_MATRIX,
    set_hash=BIT_MATRIX,
)
MEMORY_COUNTERS = _record(
    l2_accesses=_I8, l2_misses=_I8, dram_reads=_I8, dram_writes=_I8, dram_activations=_I8
)
MEMORY_SYSTEM = _record(
    turn=_whole_lines(state=WORD, wants_help=WORD),
    now=_I8,  # this and the next are in cycles
    window=_I8,
    links=_ADDRESS,
    slices=_ADDRESS,
    channels=_ADDRESS,
    l2_period=_I8,
    l2_replies=_I8,
    l2_dram_requests=_I8,
    packets=POOL,
    requests=CROSSBAR,
    replies=CROSSBAR,
    counters=MEMORY_COUNTERS,
    dram=DRAM,
    address_map=ADDRESS_MAP,
    walks=(QUEUE, MAX_SMS),
    stopped=_ADDRESS,  # the machine of which the clock's last outcome is
)

COUNTERS = _record(
    warp_instructions=_I8,
    active_lanes=_I8,
    warp_cycles=_I8,
    sm_cycles=_I8,
    l1_accesses=_I8,
    l1_misses=_I8,
    stalls=(_I8, len(STALL_CAUSES)),
)
GRID = _record(
    instructions=_ADDRESS,
    blocks=_I8,
    blocks_per_sm=_I8,
    warps_per_block=_I8,
    started_blocks=_I8,
    finished_blocks=_I8,
    ended=_I8,
    polls=_I8,
    slots=_ADDRESS,  # a stack of the emulator's free block slots
    free_slots=_I8,
    has_every_slot=_I8,
    faulted_warp=_ADDRESS,
    pause_at=_I8,  # warp instructions
)
MACHINE = _record(
    now=_I8,  # of the SM that is running
    is_in_window=_I8,
    is_stuck=_I8,
    is_catching_up=_I8,
    memory=_ADDRESS,
    sms=_ADDRESS,
    sm_count=_I8,
    links=_ADDRESS,  # those of its own SMs
    neighbour=_ADDRESS,  # the next machine that shares the memory system, or NULL
    first_sector=_I8,  # where its addresses begin in the memory system
    packets=POOL,
    free_page=_ADDRESS,
    fresh_page=_ADDRESS,
    sub_cores_per_sm=_I8,
    sub_core_mask=_I8,
    greedy=_I8,
    threads=_I8,
    shared_latency=_I8,
    l1_latency=_I8,
    l1_bank_mask=_I8,
    l1_set_mask=_I8,
    l1_history_mask=_I8,
    l1_fill_mask=_I8,
    l1_miss_queue=_I8,
    l1_write_policy=_I8,
    l1_caches_global=_I8,
    port_packets=_I8,
    grid=GRID,
    counters=COUNTERS,
    scratch=(_I8, 64),
    walks=(QUEUE, MAX_SMS),
)

as_block = record_pointer(BLOCK)
as_input = record_pointer(INPUT)
as_instruction = record_pointer(INSTRUCTION)
as_machine = record_pointer(MACHINE)
as_memory_system = record_pointer(MEMORY_SYSTEM)
as_output = record_pointer(OUTPUT)
as_packet = record_pointer(PACKET)
as_queue = record_pointer(QUEUE)
as_sm = record_pointer(SM)
as_sub_core = record_pointer(SUB_CORE)
as_warp = record_pointer(WARP)

block_at = record_table(BLOCK)
channel_at = record_table(CHANNEL)
fill_at = record_table(FILL)
half_at = record_table(HALF)
instruction_at = record_table(INSTRUCTION)
link_at = record_table(LINK)
operand_at = record_table(OPERAND)
queue_at = record_table(QUEUE)
slice_at = record_table(SLICE)
sm_at = record_table(SM)
sub_core_at = record_table(SUB_CORE)
warp_at = record_table(WARP)
word_at = record_table(WORD)
