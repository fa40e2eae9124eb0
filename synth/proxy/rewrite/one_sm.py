"""Keeps a launch to one SM, for a kernel that nothing beyond its SM limits.

A GPU deals its first wave of blocks to the SMs in turn, so every block whose id is not a multiple
of their number leaves at once. Later waves would go to the idle SMs, so none is launched: the
blocks that stay take the SM's further ones from a queue, in rounds, as their slots would.
"""

from synth.proxy.rewrite.blocks import BLOCK_ID, as_block, is_not_first_thread
from synth.proxy.rewrite.editor import ADDED, Code, Editor
from synth.ptx.kernel import Kernel, RegisterPool, assemble
from synth.ptx.syntax import Address, Instruction, Label, Reg, Sym, Variable, instruction

SMS = "sms"
"""The first of three knobs in a row: the SMs, the blocks that one holds, and those that it runs."""
QUEUE = "queue"
"""The knob that points to a word which counts the blocks that have ended, and wraps to zero."""

_ROUND, _NEXT, _TOLD, _END = "Round", "NextRound", "Told", "Idle"


class OneSm:
    def __init__(self, editor: Editor, in_rounds: bool) -> None:
        """Make this before the editor finishes, and then `confine` its kernel."""
        self._sms, self._resident, self._count = (
            editor.knob_address(name, 32) for name in (SMS, "resident", "count")
        )
        self._queue = editor.knob_address(QUEUE, 64) if in_rounds else None
        # More shared memory could cost occupancy, and the kernel's own is dead between rounds.
        shared = (each for each in editor.variables if each.space == "shared")
        borrowed = next((each for each in shared if each.size >= 4 and each.align >= 4), None)
        board = borrowed or Variable("synth_next_block", "shared", 4, 4)
        editor.variables += [board] * (in_rounds and not borrowed)
        self._board, self._is_borrowed = Address(Sym(board.name)), bool(borrowed)

    def confine(self, kernel: Kernel, origins: list[int]) -> tuple[Kernel, list[int]]:
        registers = RegisterPool(kernel.registers)
        opening = Code(registers)
        block = opening.compute("mov.u32", BLOCK_ID)
        sm = opening.compute("rem.u32", block, opening.compute("ld.param.u32", self._sms))
        is_idle = opening.compute("setp.ne.u32", sm, 0, bits=1)
        opening.append(instruction("bra.uni", Sym(_END), guard=is_idle))
        body = kernel.statements()
        if self._queue:
            follows = is_not_first_thread(opening)
            body = [_in_a_round(each, block) for each in body]
            body += self._next_round(registers, self._queue, block, follows)
        statements = [*opening, Label(_ROUND), *body, Label(_END)]
        made = assemble(kernel.name, kernel.params, kernel.variables, registers, statements)
        origins = [ADDED] * len(opening) + origins
        return made, origins + [ADDED] * (len(made.body) - len(origins))

    def _next_round(
        self, registers: RegisterPool, queue: Address, block: Reg, follows: Reg
    ) -> list[Instruction | Label]:
        """The trip to the queue takes as long as a slot waits for its last store's answer.

        The next block's id is posted for all threads to read, or zero if there is none.
        """
        code, wait = Code(registers), instruction("bar.sync", 0)
        count = code.compute("ld.param.u32", self._count)
        pointer = Address(code.compute("ld.param.u64", queue, bits=64))
        resident, sms = (code.compute("ld.param.u32", each) for each in (self._resident, self._sms))
        ended = code.compute("atom.global.inc.u32", pointer, code.compute("sub.u32", count, 1))
        turn = code.compute("add.u32", ended, resident)
        is_left = code.compute("setp.lt.u32", turn, count, bits=1)
        posted = code.compute("selp.b32", code.compute("mul.lo.u32", turn, sms), 0, is_left)
        code.append(instruction("st.shared.u32", self._board, posted))
        goes_on = registers.new(1)
        asking: list[Instruction | Label] = [Label(_NEXT), wait]
        asking += [instruction("bra", Sym(_TOLD), guard=follows), *code, Label(_TOLD), wait]
        return [
            *asking,
            instruction("ld.shared.u32", block, self._board),
            instruction("setp.ne.u32", goes_on, block, 0),
            *[wait] * self._is_borrowed,
            instruction("bra.uni", Sym(_ROUND), guard=goes_on),
        ]


def _in_a_round(statement: Instruction | Label, block: Reg) -> Instruction | Label:
    if isinstance(statement, Instruction) and statement.opcode in ("ret", "exit"):
        return instruction("bra", Sym(_NEXT), guard=statement.guard)
    return as_block(statement, block)
