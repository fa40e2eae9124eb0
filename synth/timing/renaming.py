"""Gives a kernel's registers their scoreboard entries.

PTX names a new register for nearly every value. One that is written and then read within a basic
block is ready by its last read, so its entry can be used again without a false dependence.
"""

from collections import defaultdict

from synth.ptx.kernel import Kernel


def scoreboard_entries(kernel: Kernel, first: int) -> dict[str, int]:
    uses: dict[str, list[int]] = defaultdict(list)
    for pc, instruction in enumerate(kernel.body):
        for name in (*instruction.reads, *instruction.writes):
            uses[name].append(pc)
    blocks = _basic_blocks(kernel)

    def is_temporary(name: str) -> bool:
        start, end = uses[name][0], uses[name][-1]
        written_first = name not in kernel.body[start].reads
        return (
            blocks[start] == blocks[end] and written_first and name not in kernel.body[end].writes
        )

    lasting = [name for name in uses if not is_temporary(name)]
    entries = {name: first + index for index, name in enumerate(lasting)}
    end = first + len(lasting)
    free: list[int] = []
    for pc, instruction in enumerate(kernel.body):
        free += [
            entries[name]
            for name in instruction.reads
            if uses[name][-1] == pc and is_temporary(name)
        ]
        for name in instruction.writes:
            if name not in entries:
                entries[name], end = (free.pop(), end) if free else (end, end + 1)
    return entries


def _basic_blocks(kernel: Kernel) -> list[int]:
    """For each instruction, the first pc of its basic block."""
    targets, firsts = set(kernel.labels.values()), [0]
    for pc in range(1, len(kernel.body)):
        begins = pc in targets or kernel.body[pc - 1].opcode == "bra"
        firsts.append(pc if begins else firsts[-1])
    return firsts
