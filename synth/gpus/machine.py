"""The parameters of a GPU. Sizes are in bytes, and times in cycles of the part's own clock."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from synth.documents import Text
from synth.errors import MachineError
from synth.gpus.granules import LINE_BYTES as LINE_BYTES
from synth.gpus.granules import SECTOR_BYTES as SECTOR_BYTES
from synth.gpus.granules import WARP_SIZE as WARP_SIZE
from synth.gpus.values import as_text, in_bytes, in_megahertz

_LINE_BITS = 7
_MAX_CACHE_LINES = 2**16 - 1
_MAX_L2_SLICES = 256


def _as_word(value: object) -> object:
    """A word may be in either case. A choice of numbers would take `true` for 1."""
    return str(value).lower() if isinstance(value, bool | str) else value


type Count = Annotated[int, Field(strict=True, ge=1, le=2**31 - 1)]
type Amount = Annotated[int, Field(strict=True, ge=0, le=2**31 - 1)]
type Few = Annotated[int, Field(strict=True, ge=1, le=64)]
type Entries = Annotated[int, Field(strict=True, ge=1, le=4096)]
type Cycles = Entries
type Megahertz = Annotated[
    float, Field(strict=True, ge=10, le=100_000), BeforeValidator(in_megahertz)
]
type Size = Annotated[Amount, BeforeValidator(in_bytes)]
type Choice[T] = Annotated[T, BeforeValidator(_as_word)]
type Hashing = Choice[Literal["linear", "xor", "ipoly"]]
type Replacement = Choice[Literal["lru", "fifo"]]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Sm(_Part):
    count: Annotated[int, Field(strict=True, ge=1, le=256)]
    clock_mhz: Megahertz
    max_threads: Annotated[int, Field(strict=True, ge=32, le=2048, multiple_of=WARP_SIZE)]
    max_blocks: Few
    registers: Count
    register_banks: Few = 8
    shared_bytes: Size
    shared_bytes_per_block: Size
    shared_latency: Cycles
    sub_cores: Annotated[int, Field(strict=True, ge=1, le=8)]
    scheduler: Choice[Literal["lrr", "gto"]]


class Operation(_Part):
    latency: Cycles
    interval: Cycles


class Arithmetic(_Part):
    add: Operation
    minmax: Operation
    mul: Operation
    mad: Operation
    div: Operation


class Units(_Part):
    integer: Arithmetic
    fp32: Arithmetic
    fp64: Arithmetic
    sfu: Operation
    shuffle: Operation
    tensor: Operation = Operation(latency=64, interval=64)
    """For one 16x16x16 product of halves. The default is GPGPU-Sim's."""


class L1(_Part):
    unified_bytes: Size
    shared_carveouts: Annotated[tuple[Size, ...], Field(min_length=1)]
    sets: Choice[Literal[1, 2, 4, 8, 16, 32, 64, 128, 256]]
    banks: Choice[Literal[1, 2, 4]]
    latency: Annotated[int, Field(strict=True, ge=1, le=256)]
    outstanding_misses: Entries
    merged_misses: Annotated[int, Field(strict=True, ge=1, le=256)]
    miss_queue: Annotated[int, Field(strict=True, ge=2, le=4096)]
    dirty_percent: Annotated[int, Field(strict=True, ge=0, le=100)]
    replacement: Replacement = "lru"
    global_writes: Choice[Literal["allocate", "no_allocate", "evict"]] = "allocate"
    caches_global: bool = True


class Interconnect(_Part):
    buffer_packets: Entries
    clock_mhz: Megahertz | None = None
    """Unset, it is the SMs' clock."""


class L2(_Part):
    size: Size
    slices_per_channel: Choice[Literal[1, 2, 4]]
    ways: Few
    set_index: Hashing
    slice_index: Hashing = "linear"
    replacement: Replacement = "lru"
    clock_mhz: Megahertz | None = None
    """Unset, it is the SMs' clock."""
    latency: Cycles
    queue: Entries
    outstanding_misses: Entries
    merged_misses: Annotated[int, Field(strict=True, ge=1, le=256)]
    filled_by_copies: bool


class DramTiming(_Part):
    ccd: Cycles
    ccdl: Cycles
    rrd: Cycles
    rcd: Cycles
    ras: Cycles
    rp: Cycles
    rc: Cycles
    cl: Cycles
    wl: Cycles
    cdlr: Cycles
    wr: Cycles
    rtpl: Cycles


class Dram(_Part):
    channels: Annotated[int, Field(strict=True, ge=1, le=128)]
    clock_mhz: Megahertz
    latency: Cycles
    bus_bytes: Annotated[Count, BeforeValidator(in_bytes)]
    transfers_per_clock: Count
    bank_groups: Choice[Literal[1, 2, 4, 8]]
    queue: Entries
    return_queue: Entries
    interleave_bytes: Annotated[
        Literal[128, 256, 512, 1024, 2048, 4096, 8192], BeforeValidator(in_bytes)
    ]
    address_map: Annotated[str, Field(pattern=r"^[RBCS.]+$", max_length=44)]
    bank_index: Hashing = "linear"
    bank_group_bits: Choice[Literal["low", "high"]] = "low"
    scheduler: Choice[Literal["frfcfs", "fifo"]] = "frfcfs"
    timing: DramTiming

    @property
    def banks(self) -> int:
        return 1 << self.address_map.count("B")

    def address_bits(self, letter: str) -> list[int]:
        """The bits of an address within a channel that give the row (R) or the bank (B)."""
        letters = reversed(self.address_map.replace(".", ""))
        return [bit for bit, found in enumerate(letters) if found == letter]


class Gpu(_Part):
    name: Text
    compute_capability: tuple[Count, Amount]
    launch_latency_cycles: Amount
    sm: Sm
    units: Units
    l1: L1
    interconnect: Interconnect
    l2: L2
    dram: Dram

    @property
    def l2_slices(self) -> int:
        return self.dram.channels * self.l2.slices_per_channel

    @property
    def l2_sets(self) -> int:
        """Sets in one slice. A size that does not divide evenly is rounded down."""
        return self.l2.size // (self.l2_slices * self.l2.ways * LINE_BYTES)

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        if self.l2_slices > _MAX_L2_SLICES:
            raise ValueError(
                f"l2.slices_per_channel: {self.dram.channels} channels would have "
                f"{self.l2_slices} slices, and the most is {_MAX_L2_SLICES}"
            )
        if self.l2_sets == 0:
            raise ValueError("l2.size: too small to give each slice one set")
        if self.l2_sets * self.l2.ways > _MAX_CACHE_LINES:
            raise ValueError("l2.size: a slice must be under 8 MiB")
        if self.l1.unified_bytes // LINE_BYTES > _MAX_CACHE_LINES:
            raise ValueError("l1.unified_bytes: must be under 8 MiB")
        if self.l1.unified_bytes - max(self.l1.shared_carveouts) < self.l1.sets * LINE_BYTES:
            raise ValueError("l1.unified_bytes: the largest shared carve-out leaves no cache")
        if not self.l2.slices_per_channel <= self.dram.banks <= 32:
            raise ValueError("dram.address_map: needs a bank for each L2 slice, and at most 32")
        if any(bit < _LINE_BITS for letter in "RB" for bit in self.dram.address_bits(letter)):
            raise ValueError("dram.address_map: a cache line must lie in one row of one bank")
        return self

    @classmethod
    def from_table(
        cls, table: Mapping[str, Any], source: str, places: Mapping[str, str] | None = None
    ) -> Self:
        """A fault is put down to its key's entry in `places`, or else to `source`."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            faults = [_describe(fault) for fault in error.errors()]
        if place := (places or {}).get(faults[0].partition(":")[0]):
            raise MachineError(f"{place}: {faults[0]}")
        raise MachineError(f"{source}: {'; '.join(faults)}")

    def parameters(self) -> dict[str, Any]:
        """Every parameter under its dotted key, such as `l2.size`."""
        return flattened(self.model_dump())

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """This machine with the parameters under these dotted keys replaced.

        Its name lists what differs, unless `name` is among the changes.
        """
        known = self.parameters()
        for key in changes:
            if key not in known:
                nearest = difflib.get_close_matches(key, known, n=1)
                hint = f" (did you mean {nearest[0]}?)" if nearest else ""
                raise MachineError(f"{key}: not a machine parameter{hint}")
        made = self.from_table(nested({**known, **changes}), self.name)
        differences = [
            f"{key}={as_text(key, value)}"
            for key, value in made.parameters().items()
            if value != known[key]
        ]
        if "name" in changes or not differences:
            return made
        return made.model_copy(update={"name": f"{self.name} ({', '.join(differences)})"})


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in flat.items():
        *path, leaf = key.split(".")
        part = table
        for name in path:
            part = part.setdefault(name, {})
        part[leaf] = value
    return table


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    reason = "not a machine parameter" if fault["type"] == "extra_forbidden" else fault["msg"]
    whole = fault["type"] in ("missing", "extra_forbidden") or isinstance(fault["input"], Mapping)
    found = "" if whole else f", not {fault['input']!r}"
    return f"{key}: {reason[0].lower()}{reason[1:]}{found}"
