"""The options that describe DRAM: its bus, queues, timing and address map."""

import re
from dataclasses import replace
from itertools import batched

from synth.gpus.config.draft import Draft
from synth.gpus.config.syntax import Option
from synth.gpus.granules import SECTOR_BYTES

_TIMING_ORDER = (
    *("nbk", "CCD", "RRD", "RCD", "RAS", "RP", "RC", "CL", "WL", "CDLR", "WR"),
    *("nbkgrp", "CCDL", "RTPL"),
)
_OPTIONAL_TIMING = {"nbkgrp": 1, "CCDL": 0, "RTPL": 0}
_BANK_INDICES = {0: "linear", 1: "xor", 2: "ipoly", 3: None}
# What stands in for a length of 0, which means no limit.
_QUEUES = {
    "dram.queue": ("-gpgpu_frfcfs_dram_sched_queue_size", 4096),
    "dram.return_queue": ("-gpgpu_dram_return_queue_size", 1024),
}
_ADDRESS_BITS = 64
# The lowest channel bit and the map, for each -gpgpu_mem_address_mask.
_BUILT_IN_MAPS = {
    0: (10, "RRRRRRRRRRRRRRCCCBBCCCSSSSS"),
    1: (13, "RRRRRRRRRRRRRRBBCCCCCCSSSSS"),
    2: (11, "RRRRRRRRRRRRRRBBCCCCCCSSSSS"),
    3: (11, "RRRRRRRRRRRRRRRBBCCCCCCSSSSS"),
}


def add_dram(draft: Draft) -> None:
    options = draft.options
    draft.put_integer("dram.channels", "-gpgpu_n_mem")
    draft.put_latency("dram.latency", "-dram_latency")
    for key, (option_key, unlimited) in _QUEUES.items():
        draft.put(key, options[option_key].integer() or unlimited, options[option_key])
    scheduler, groups = options["-gpgpu_dram_scheduler"], options["-dram_bnkgrp_indexing_policy"]
    draft.put("dram.scheduler", scheduler.choice({0: "fifo", 1: "frfcfs"}), scheduler)
    draft.put("dram.bank_group_bits", groups.choice({0: "high", 1: "low"}), groups)
    indexing = options["-dram_bnk_indexing_policy"]
    bank_index = indexing.choice(_BANK_INDICES)
    draft.put("dram.bank_index", bank_index or "linear", indexing)
    if bank_index is None:
        draft.differs(indexing, "banks are not hashed")
    _add_bus(draft)
    _add_address_map(draft)
    _add_timing(draft)


def _add_bus(draft: Draft) -> None:
    width, chips = draft.options["-gpgpu_dram_buswidth"], draft.options["-gpgpu_n_mem_per_ctrlr"]
    draft.put("dram.bus_bytes", width.integer() * chips.integer(), width, chips)
    draft.put_integer("dram.transfers_per_clock", "-dram_data_command_freq_ratio")
    burst = draft.options["-gpgpu_dram_burst_length"]
    if burst.integer() * draft.values["dram.bus_bytes"] != SECTOR_BYTES:
        draft.differs(burst, f"a burst is one sector of {SECTOR_BYTES} bytes")


def _add_address_map(draft: Draft) -> None:
    option = draft.options["-gpgpu_mem_addr_mapping"]
    if option.line is None:
        option = draft.options["-gpgpu_mem_address_mask"]
        channel_bit, letters = option.choice(_BUILT_IN_MAPS)
    else:
        channel_bit, letters = _mapping(option)
    groups = ["".join(each) for each in batched(reversed(letters), 8, strict=False)]
    draft.put("dram.address_map", ".".join(groups)[::-1], option)
    draft.put("dram.interleave_bytes", 1 << channel_bit, option)


def _mapping(option: Option) -> tuple[int, str]:
    """The lowest bit that picks the channel, and a letter for each bit within a channel."""
    form = f"dramid@BIT; and then {_ADDRESS_BITS} of R, B, C, S and 0"
    found = option.fields(r"(?:dramid@(\d\d?);)?([DRBCSdrbcs0|. ]+)", form)
    letters = re.sub(r"[|. ]", "", found[2].upper())
    if len(letters) != _ADDRESS_BITS:
        raise option.refusal(form)
    if len(re.findall("D+", letters)) != (0 if found[1] else 1):
        raise option.refusal("either dramid@BIT; or one unbroken run of D")
    channel_bit = int(found[1]) if found[1] else letters[::-1].index("D")
    return channel_bit, letters.replace("D", "").lstrip("0").replace("0", "C")


def _add_timing(draft: Draft) -> None:
    option = draft.options["-gpgpu_dram_timing_opt"]
    timing = _OPTIONAL_TIMING | _timing(option)
    if missing := [name for name in _TIMING_ORDER if name not in timing]:
        raise option.refusal(f"a value for {' and '.join(missing)}")
    banks = 1 << draft.values["dram.address_map"].count("B")
    if timing.pop("nbk") != banks:
        draft.differs(option, f"there are {banks} banks, as the address map has it")
    draft.put("dram.bank_groups", timing.pop("nbkgrp"), option)
    for name, cycles in timing.items():
        # Commands are a cycle apart in any case.
        draft.put(f"dram.timing.{name.lower()}", max(cycles, 1), option)


def _timing(option: Option) -> dict[str, int]:
    if "=" not in option.value:
        cycles = option.integers(":", range(11, 15), "nbk=16:CCD=4:..., or 11 to 14 numbers")
        return dict(zip(_TIMING_ORDER, cycles, strict=False))
    timing = {}
    for pair in filter(None, re.split(r"[:;\s]+", re.sub(r"\s*=\s*", "=", option.value))):
        name, _, cycles_text = pair.partition("=")
        if name not in _TIMING_ORDER or not re.fullmatch(r"[0-9]{1,10}", cycles_text):
            raise replace(option, value=pair).refusal(
                f"NAME=NUMBER, where NAME is one of {', '.join(_TIMING_ORDER)}"
            )
        timing[name] = int(cycles_text)
    return timing
