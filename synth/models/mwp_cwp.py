"""Hong and Kim's model of memory and computation warp parallelism (ISCA 2009)."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from synth.errors import UsageError

type Positive = Annotated[float, Field(ge=1e-9, le=1e18)]
type AtLeastOne = Annotated[float, Field(ge=1, le=1e18)]
type Amount = Annotated[float, Field(ge=0, le=1e18)]
type Case = Literal["few_warps", "memory", "compute"]


class Inputs(BaseModel):
    """Instructions are counted for one thread, and times are in cycles."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    warps_per_block: AtLeastOne
    blocks: AtLeastOne
    active_blocks: AtLeastOne
    sms: AtLeastOne
    clock_ghz: Positive
    bandwidth_gb_s: Positive
    mem_ld: Positive
    departure_uncoalesced: Positive
    departure_coalesced: Positive
    transactions: AtLeastOne
    bytes_per_warp: Positive
    issue_cycles: Positive
    comp_insts: Amount
    uncoalesced_insts: Amount
    coalesced_insts: Amount
    sync_insts: Amount

    @classmethod
    def given(cls, values: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = error.errors()
        for fault in faults:
            name = fault["loc"][0]
            if fault["type"] == "extra_forbidden":
                raise UsageError(
                    f"`{name}` is not one of the inputs: {', '.join(cls.model_fields)}"
                )
            if fault["type"] != "missing":
                raise UsageError(f"{name}: {fault['msg'].lower()}, not {fault['input']!r}")
        missing = ", ".join(str(fault["loc"][0]) for fault in faults)
        raise UsageError(f"with no profile, these inputs are needed too: {missing}")


class Solution(BaseModel):
    model_config = ConfigDict(frozen=True)

    inputs: Inputs
    active_warps: float
    mem_l: float
    departure_delay: float
    mwp: float
    mwp_limit: Literal["latency", "bandwidth", "warps"]
    """Which of its three bounds is least."""
    cwp: float
    mem_cycles: float
    comp_cycles: float
    repetitions: float
    case: Case
    is_issue_bound: bool
    """The case's equation gave less than it takes to issue the instructions, which stands."""
    exec_cycles: float
    sync_cycles: float
    cycles: float


def solve(given: Inputs) -> Solution:
    warps = given.warps_per_block * given.active_blocks
    uncoalesced, coalesced = given.uncoalesced_insts, given.coalesced_insts
    accesses = uncoalesced + coalesced
    comp = given.issue_cycles * (given.comp_insts + accesses)
    if not comp:
        raise UsageError("the inputs give a thread no instructions")
    repetitions = given.blocks / (given.active_blocks * given.sms)
    slow = given.mem_ld + (given.transactions - 1) * given.departure_uncoalesced
    mem = slow * uncoalesced + given.mem_ld * coalesced

    # With no memory instructions no warp ever waits for memory, and only issue takes time.
    mem_l = departure = between = 0.0
    bounds: dict[Literal["latency", "bandwidth", "warps"], float] = {"warps": warps}
    if accesses:
        mem_l, between = mem / accesses, comp / accesses
        departure = given.departure_uncoalesced * given.transactions * uncoalesced / accesses
        departure += given.departure_coalesced * coalesced / accesses
        warp_gb_s = given.clock_ghz * given.bytes_per_warp / mem_l
        bounds["latency"] = mem_l / departure
        bounds["bandwidth"] = given.bandwidth_gb_s / (warp_gb_s * given.sms)
    limit = min(bounds, key=bounds.__getitem__)
    mwp, cwp = bounds[limit], min((mem + comp) / comp, warps)
    others = max(mwp - 1, 0)

    case: Case
    if not accesses:
        case, each = "compute", comp * warps
    elif mwp == cwp == warps:
        case, each = "few_warps", mem + comp + between * others
    elif cwp >= mwp or comp > mem:
        case, each = "memory", mem * warps / mwp + between * others
    else:
        case, each = "compute", mem_l + comp * warps
    execution = max(each, comp * warps) * repetitions
    sync = departure * others * given.sync_insts * given.active_blocks * repetitions
    return Solution(
        inputs=given,
        active_warps=warps,
        mem_l=mem_l,
        departure_delay=departure,
        mwp=mwp,
        mwp_limit=limit,
        cwp=cwp,
        mem_cycles=mem,
        comp_cycles=comp,
        repetitions=repetitions,
        case=case,
        is_issue_bound=each < comp * warps,
        exec_cycles=execution,
        sync_cycles=sync,
        cycles=execution + sync,
    )
