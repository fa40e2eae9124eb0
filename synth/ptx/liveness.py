"""Which registers hold a value that may still be read."""

from synth.ptx.syntax import CARRY, SINK, Instruction, Label


def live_registers(statements: list[Instruction | Label]) -> dict[str, list[str]]:
    """At each label, in order of name."""
    at_label: dict[str, set[str]] = {}
    changed = True
    while changed:
        changed = False
        live: set[str] = set()
        for at in reversed(statements):
            if isinstance(at, Label):
                changed |= live != at_label.get(at.name, set())
                at_label[at.name] = set(live)
                continue
            if not at.guard:
                ends = at.opcode in ("bra", "ret", "exit", "trap")
                live = set() if ends else live.difference(at.writes)
            if at.opcode == "bra" and at.operands:
                live |= at_label.get(str(at.operands[0]), set())
            live.update(at.reads)
    return {label: sorted(live - {CARRY.name, SINK.name}) for label, live in at_label.items()}
