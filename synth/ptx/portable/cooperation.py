"""The instructions through which threads meet, wait, print and stop."""

from dataclasses import replace

from synth.ptx.portable.replacement import Replacement, Rule, has, without
from synth.ptx.syntax import Instruction, Reg

_BETWEEN_CYCLES = 5
"""What GPGPU-Sim adds to a latency, between an instruction and one that needs its result."""


def _shuffle(out: Replacement, at: Instruction) -> None:
    """Each lane keeps its own value, through whatever comes nearest to a shuffle's latency."""
    speeds, result, (value, lane, *_) = out.setting.speeds, at.destinations[0], at.sources
    division = speeds.division_latency
    latencies = speeds.mad_latency, division, speeds.mad_latency + _BETWEEN_CYCLES + division
    nearest = min(latencies, key=lambda each: abs(each - speeds.shuffle_latency))
    if nearest == speeds.mad_latency:
        out.approximate("mad.lo.u32", result, lane, 0, value)
    else:
        value = value if nearest == division else out.temporary(32, "mad.lo.u32", lane, 0, value)
        out.approximate("div.u32", result, value, 1)
    for in_range in at.destinations[1:]:
        out.emit("mov.pred", in_range, 1)


def _among_lanes(out: Replacement, at: Instruction) -> None:
    """In the slowest of the integer unit's pipelined classes."""
    out.stand_in(at, "mad.lo.u{}")


def _vote(out: Replacement, at: Instruction) -> None:
    if "uni" in at.modifiers:
        out.approximate(at.mnemonic.replace(".uni", ".all"), *at.operands)


def _barrier(out: Replacement, at: Instruction) -> None:
    if has(at, "aligned", "cta"):
        opcode = "bar" if "aligned" in at.modifiers else at.opcode
        out.emit(without(replace(at, opcode=opcode), "aligned", "cta"), *at.operands)
    elif "popc" in at.modifiers:
        some = out.temporary(1, f"{at.opcode}.red.or.pred", *at.sources)
        out.approximate("selp.u32", at.operands[0], 1, 0, some)


def _fence(out: Replacement, at: Instruction) -> None:
    out.emit(f"membar.{has(at, 'cta', 'sys') or 'gl'}")


def _wait(out: Replacement, at: Instruction) -> None:
    """A hint that computes nothing becomes a move, which takes its turn to issue."""
    bits = out.registers.widths[at.reads[0]] if at.reads else 32
    out.temporary(bits, f"mov.b{bits}", Reg(at.reads[0]) if at.reads else 0)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("nanosleep", "prefetch", "griddepcontrol", "mbarrier.inval"), _wait),
    **dict.fromkeys(("match", "redux", "movmatrix"), _among_lanes),
    "shfl": _shuffle,
    "vote": _vote,
    "fence": _fence,
    "printf": lambda out, at: out.approximate("mov.u32", at.operands[0], 0),
    "trap": lambda out, _at: out.emit("exit"),
}
