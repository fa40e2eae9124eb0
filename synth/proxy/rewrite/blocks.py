"""Lets a one-dimensional grid of a few blocks stand for some of the original's, under their ids."""

from dataclasses import replace

from synth.profile.schema import Dim3
from synth.proxy.rewrite.editor import Code, Editor
from synth.proxy.script import STEP_SHIFT
from synth.ptx.syntax import Imm, Instruction, Label, Reg, Scalar, Special, instruction

STEP = "step"
"""The knob that spreads the blocks over the grid."""

BLOCK_ID = Special("%ctaid.x")


def sample_blocks(editor: Editor, grid: Dim3, spread: bool) -> None:
    """Each read of a block id becomes the last step of computing it, so little is added."""
    values: dict[Scalar, Instruction] = {
        Special(f"%nctaid.{axis}"): _move(Imm(size)) for axis, size in zip("xyz", grid, strict=True)
    }
    wanted = {each for at in editor.body for each in at.sources if str(each).startswith("%ctaid")}
    if wanted and (spread or grid[1:] != (1, 1)):
        values |= _ids(editor, grid, spread)
    for pc, at in enumerate(editor.body):
        for special in [each for each in values if each in at.sources]:
            at, value = editor.body[pc], values[special]
            if at.opcode == "mov" and at.types[0].bits == 32:
                operands = (at.operands[0], *value.operands[1:])
                editor.body[pc] = replace(value, operands=operands, guard=at.guard)
            else:
                held = editor.prologue.compute(value.mnemonic, *value.operands[1:])
                operands = tuple(held if each == special else each for each in at.operands)
                editor.body[pc] = replace(at, operands=operands)


def as_block(statement: Instruction | Label, block: Reg) -> Instruction | Label:
    """The statement of a sampled kernel, reading its block's id from a register instead."""
    if isinstance(statement, Label):
        return statement
    operands = tuple(block if each == BLOCK_ID else each for each in statement.operands)
    return replace(statement, operands=operands)


def is_not_first_thread(code: Code) -> Reg:
    x, y, z = (code.compute("mov.u32", Special(f"%tid.{axis}")) for axis in "xyz")
    return code.compute(
        "setp.ne.u32", code.compute("or.b32", code.compute("or.b32", x, y), z), 0, bits=1
    )


def _move(source: Scalar) -> Instruction:
    return instruction("mov.u32", Reg(""), source)


def _ids(editor: Editor, grid: Dim3, spread: bool) -> dict[Scalar, Instruction]:
    code, total = editor.prologue, grid[0] * grid[1] * grid[2]
    index = code.compute("mov.u32", BLOCK_ID)
    if spread and total >> 32 - STEP_SHIFT:
        wide = code.compute("mul.wide.u32", index, editor.knob(STEP), bits=64)
        index = code.compute("cvt.u32.u64", code.compute("shr.u64", wide, STEP_SHIFT, bits=64))
    elif spread:
        scaled = code.compute("mul.lo.u32", index, editor.knob(STEP))
        index = code.compute("shr.u32", scaled, STEP_SHIFT)

    ids: dict[Scalar, Instruction] = {}
    for axis, size in zip("xyz", grid, strict=True):
        special = Special(f"%ctaid.{axis}")
        if size == 1:
            ids[special] = _move(Imm(0))
        elif size == total:
            ids[special] = _move(index)
        else:
            if total * size < 2**32:
                rest = code.compute("mul.hi.u32", index, 2**32 // size + 1)
            else:
                rest = code.compute("div.u32", index, size)
            ids[special] = instruction("mad.lo.s32", Reg(""), rest, -size, index)
            index = rest
        total //= size
    return ids
