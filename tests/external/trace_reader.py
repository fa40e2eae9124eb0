"""Reads a trace, and fails on whatever Accel-Sim would abort on, hang on or misread."""

import itertools
import math
import re
from dataclasses import dataclass

ACCESSES = {"LDG", "STG", "ATOMG", "LDS", "STS", "ATOMS", "LDL", "STL", "LDC"}


@dataclass
class Line:
    pc: int
    mask: int
    destinations: list[int]
    opcode: str
    sources: list[int]
    mode: int | None
    addresses: dict[int, int]

    @property
    def name(self):
        return self.opcode.partition(".")[0]


@dataclass
class TracedKernel:
    header: dict[str, str]
    blocks: dict[tuple[int, ...], list[list[Line]]]

    @property
    def lines(self):
        return [line for warps in self.blocks.values() for warp in warps for line in warp]

    @property
    def thread_instructions(self):
        return sum(line.mask.bit_count() for line in self.lines)


def read_trace(folder):
    commands = (folder / "kernelslist.g").read_text().splitlines()
    for command in commands:
        assert re.fullmatch(r"MemcpyHtoD,0x[0-9a-f]+,[1-9]\d*|kernel-\d+\.traceg", command)
    assert commands[-1].startswith("kernel")
    return [read_kernel(folder / each) for each in commands if each.startswith("kernel")]


def read_kernel(path):
    text = path.read_text("ascii")
    assert text.endswith("\n")
    rows = filter(None, text.splitlines())
    fields = itertools.takewhile(lambda row: not row.startswith("#"), rows)
    header = dict(re.fullmatch(r"-(.+) = (.+)", row).groups() for row in fields)
    assert header["accelsim tracer version"] == "3"
    assert header["binary version"] in ("35", "60", "61", "70", "75", "80", "86")
    threads, blocks = math.prod(_numbers(header["block dim"])), {}
    for row in rows:
        assert row == "#BEGIN_TB"
        block = _numbers(next(rows).removeprefix("thread block = "))
        assert block not in blocks
        blocks[block] = [_warp(rows, n, threads) for n in range(math.ceil(threads / 32))]
        assert next(rows) == "#END_TB"
    grid = itertools.product(*map(range, _numbers(header["grid dim"])[::-1]))
    assert list(blocks) == [each[::-1] for each in grid]
    return TracedKernel(header, blocks)


def _numbers(text):
    return tuple(map(int, text.strip("()").split(",")))


def _warp(rows, number, threads):
    assert next(rows) == f"warp = {number}"
    lines = [_line(next(rows)) for _ in range(int(next(rows).removeprefix("insts = ")))]
    live = (1 << min(32, threads - 32 * number)) - 1
    for line in lines:
        assert live and not line.mask & ~live
        live &= ~line.mask if line.name == "EXIT" else live
    assert not live
    return lines


def _line(row):
    words = iter(row.split(" "))
    pc, mask = int(next(words), 16), int(next(words), 16)
    destinations, opcode, sources = _registers(words, 1), next(words), _registers(words, 4)
    line = Line(pc, mask, destinations, opcode, sources, None, {})
    width = int(next(words))
    assert pc % 16 == 0 and bool(width) == (line.name in ACCESSES)
    if width:
        bits = re.search(r"\.U?(\d+)", opcode)
        assert width == (int(bits[1]) // 8 if bits else 4)
        assert destinations or line.name.startswith("ST")
        line.mode = int(next(words))
        line.addresses = _addresses(words, line.mode, [n for n in range(32) if mask >> n & 1])
        assert all(address % width == 0 for address in line.addresses.values())
    assert not list(words)
    return line


def _registers(words, most):
    numbers = [int(next(words).removeprefix("R")) for _ in range(int(next(words)))]
    assert len(numbers) <= most and all(0 <= each <= 255 for each in numbers)
    return numbers


def _addresses(words, mode, lanes):
    if mode == 0:
        return {lane: int(next(words), 16) for lane in lanes}
    base = int(next(words), 16)
    if mode == 1:
        stride = int(next(words))
        assert lanes[-1] - lanes[0] == len(lanes) - 1 and abs(stride) < 2**31
        return {lane: base + n * stride for n, lane in enumerate(lanes)}
    assert mode == 2
    deltas = [int(next(words)) for _ in lanes[1:]]
    return dict(zip(lanes, itertools.accumulate(deltas, initial=base), strict=True))
