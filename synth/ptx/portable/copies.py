"""Asynchronous copies and mbarriers. A copy becomes a load, and a wait reads what it loaded."""

from dataclasses import replace

from synth.ptx.portable.replacement import Replacement, Rule, space_suffix
from synth.ptx.syntax import SINK, Group, Imm, Instruction, Operand, Reg


def _copy(out: Replacement, at: Instruction) -> None:
    """Shared memory is not written: a store would wait for the load, and the copy does not."""
    assert at.address
    kept, count = at.sources[2], at.access_bytes // 4
    if kept == Imm(0):
        out.approximate("mov.u32", out.setting.landing(out.place), 0)
        return
    if isinstance(kept, Reg):
        guard, out.guard = out.guard, None
        reads = out.temporary(1, "setp.ne.u32", kept, 0)
        out.guard = out.temporary(1, "and.pred", reads, guard) if guard else reads
    words = (out.setting.landing(out.place), *(out.registers.new(32) for _ in range(count - 1)))
    level = "cg" if "cg" in at.modifiers else "ca"
    if count == 1:
        out.approximate(f"ld.global.{level}.u32", words[0], at.address)
    else:
        out.approximate(f"ld.global.{level}.v{count}.u32", Group(words), at.address)


def _wait(out: Replacement, _at: Instruction) -> None:
    landings = map(out.setting.landing, out.setting.awaited.get(out.place, [])[:3])
    sources: list[Operand] = [*landings, *[Imm(0)] * 3]
    out.temporary(32, "sad.u32", *sources[:3])


def _new_barrier(out: Replacement, at: Instruction) -> None:
    out.approximate(f"st{space_suffix(at)}.u32", *at.operands)


def _arrive(out: Replacement, at: Instruction) -> None:
    assert at.address
    if not at.destinations:
        _wait(out, at)
    state: Operand = at.destinations[0] if at.destinations else SINK
    out.approximate(f"atom{space_suffix(at)}.add.u64", state, at.address, 1)


def _test(out: Replacement, at: Instruction) -> None:
    """The phase has always ended."""
    assert at.address
    seen = out.temporary(32, f"ld.volatile{space_suffix(at)}.u32", at.address)
    out.stand_in(replace(at, operands=(at.operands[0], seen, at.sources[0])))


RULES: dict[str, Rule] = {
    "cp.async": _copy,
    **dict.fromkeys(("cp.async.commit_group", "cp.async.wait_group", "cp.async.wait_all"), _wait),
    **dict.fromkeys(
        ("mbarrier.arrive", "mbarrier.arrive_drop", "cp.async.mbarrier.arrive"), _arrive
    ),
    **dict.fromkeys(("mbarrier.test_wait", "mbarrier.try_wait"), _test),
    "mbarrier.init": _new_barrier,
}
