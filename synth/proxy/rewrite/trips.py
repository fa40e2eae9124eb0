"""Cuts a counted loop: it leaves early, and its counters then jump to where they would be."""

from dataclasses import replace

from synth.proxy.rewrite.editor import Code, Editor
from synth.proxy.rewrite.induction import Induction, Sum
from synth.ptx.syntax import Imm, Reg, instruction

DROP = "drop"
"""The knob that says what fraction of the trips to leave out, in units of 2^-32."""


def cut_trips(editor: Editor, induction: Induction) -> None:
    exit_, loop = induction.exit, induction.loop
    assert exit_
    test = editor.body[exit_.test]
    bits = test.types[0].bits
    entry = _OnEntry(editor, induction)
    distance, step = entry.total(exit_.distance, bits), entry.total(exit_.step, bits)
    code = entry.code
    # Each thread keeps the same fraction of its own trips, so their spread is kept too.
    divisor: Reg | Imm = step
    if isinstance(step, Reg):
        # The loop may take a step of zero, which a division can't.
        divisor = code.compute(f"max.u{bits}", step, 1, bits=bits)
    more = code.compute(f"div.s{bits}", distance, divisor, bits=bits)
    more = _resized(code, code.compute(f"max.s{bits}", more, 0, bits=bits), bits, 32)
    skipped = code.compute("mul.hi.u32", more, editor.knob(DROP))
    skips = {32: skipped}

    def skipped_as(width: int) -> Reg:
        if width not in skips:
            skips[width] = _resized(code, skipped, 32, width)
        return skips[width]

    operands = list(test.operands)
    source = test.sources[exit_.bound]
    bound = entry.register(source.name) if isinstance(source, Reg) else source
    shortfall = code.compute(f"mul.lo.s{bits}", skipped_as(bits), step, bits=bits)
    operands[1 + exit_.bound] = code.compute(f"sub.s{bits}", bound, shortfall, bits=bits)
    editor.body[exit_.test] = replace(test, operands=tuple(operands))

    # A thread that left for another reason must keep the counters that it has.
    if not induction.always_runs_out:
        return
    inside = set(editor.flow.pcs(loop))
    read_later = {
        name for pc, at in enumerate(editor.kernel.body) if pc not in inside for name in at.reads
    }
    for name in induction.definitions:
        if name in read_later and (gain := induction.step(name)):
            width, counter = editor.registers.widths[name], Reg(name)
            terms = (skipped_as(width), entry.total(gain, width), counter)
            editor.on_edge(*exit_.edge).append(instruction(f"mad.lo.s{width}", counter, *terms))


def _resized(code: Code, value: Reg, bits: int, wanted: int) -> Reg:
    return value if bits == wanted else code.compute(f"cvt.u{wanted}.u{bits}", value, bits=wanted)


class _OnEntry:
    """Computes values just before a loop."""

    def __init__(self, editor: Editor, induction: Induction) -> None:
        self.code = editor.on_entry(induction.loop)
        self._editor, self._induction = editor, induction
        self._hoisted: set[str] = set()

    def register(self, name: str) -> Reg:
        pcs = self._induction.definitions.get(name)
        if pcs and self._induction.is_invariant(name) and name not in self._hoisted:
            self._hoisted.add(name)
            at = self._editor.body[pcs[0]]
            for read in at.reads:
                self.register(read)
            self.code.append(at)
        return Reg(name)

    def total(self, terms: Sum, bits: int) -> Reg | Imm:
        half = 1 << bits - 1
        total: Reg | Imm = Imm((terms.get("", 0) + half) % (2 * half) - half)
        for name, coefficient in terms.items():
            if name and (total, coefficient) == (Imm(0), 1):
                total = self.register(name)
            elif name:
                term = (self.register(name), coefficient, total)
                total = self.code.compute(f"mad.lo.s{bits}", *term, bits=bits)
        return total
