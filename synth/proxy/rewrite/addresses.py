"""Draws an address, with the coalescing or the bank conflicts that were seen."""

import math
from dataclasses import replace
from typing import NamedTuple

from synth.profile.schema import Access, Range
from synth.proxy.layout import JOINED
from synth.proxy.rewrite.draws import ADDRESS, WARP, Draws
from synth.ptx.meanings.addresses import WINDOWS
from synth.ptx.syntax import Address, Instruction, Reg, Sym, Variable


class _Region(NamedTuple):
    """Memory that is in one piece in the proxy too."""

    low: int
    high: int
    variable: Variable | None = None
    """What starts at `low`, unless this is part of the arena."""


def draw_address(draws: Draws, pc: int, seen: Access | None, extent: Range, window: float) -> None:
    """Runs of neighbouring lanes go to random places, in this fraction of the extent."""
    at, code, start = draws.editor.body[pc], draws.editor.before[pc], draws.editor.prologue
    assert at.address
    size, (region, low, span) = at.access_bytes, _confined(draws, at, extent)
    scope, stride = _runs(seen, size, span)
    run_bytes = max(stride << scope, size)
    slots = max(span // run_bytes, 1)
    reach = min(max(round(slots * window), 1), 2**32 - 1)
    base, bits = _base(draws, at.space, region, low)
    add = "mad.wide.u32" if bits == 64 else "mad.lo.u32"
    if stride:
        lane = start.compute("and.b32", draws.index("%tid", draws.call.block), 2**scope - 1)
        base = start.compute(add, lane, stride, base, bits=bits)
    if (shift := (slots - reach) // math.prod(draws.call.grid)) > 0:
        block = draws.index("%ctaid", draws.call.grid)
        base = start.compute(add, block, shift * run_bytes, base, bits=bits)
    original = at.address.base
    zero = draws.zero_after(code, original) if isinstance(original, Reg) else 0
    drawn = draws.bits(code, scope, draws.loop_at(pc), ("address", str(original)), zero)
    place = code.compute(add, code.compute("mul.hi.u32", drawn, reach), run_bytes, base, bits=bits)
    operands = tuple(Address(place) if each is at.address else each for each in at.operands)
    draws.editor.body[pc] = replace(at, operands=operands)


def _regions(draws: Draws, space: str | None) -> list[_Region]:
    """All that an access to this space may reach."""
    kernel, call = draws.flow.kernel, draws.call
    ends = {
        "shared": kernel.shared_bytes + call.dynamic_shared_bytes,
        "local": kernel.local_bytes,
        "param": kernel.param_bytes,
    }
    regions: list[_Region] = []
    for buffer in call.buffers:
        variable, end = kernel.symbols.get(buffer.symbol or ""), buffer.address + buffer.size
        if variable and variable.space == "const":
            regions.append(_Region(buffer.address, end, variable))
        elif regions and not regions[-1].variable and buffer.address - regions[-1].high < JOINED:
            regions[-1] = _Region(regions[-1].low, end)
        else:
            regions.append(_Region(buffer.address, end))
    for variable in kernel.symbols.values():
        if window := WINDOWS.get(variable.space):
            end = variable.offset + variable.size if variable.size else ends[variable.space]
            regions.append(_Region(window + variable.offset, window + end, variable))
    return [each for each in regions if space in ("generic", _space(each))]


def _space(region: _Region) -> str:
    return region.variable.space if region.variable else "global"


def _confined(draws: Draws, at: Instruction, extent: Range) -> tuple[_Region, int, int]:
    """The region with most of the extent, and the first address and the span to use in it.

    An extent may cover several spaces, gaps that the arena closes, and loads that strayed.
    """
    size = at.access_bytes
    regions = [each for each in _regions(draws, at.space) if each.high - each.low >= size]
    region = max(
        regions or [_Region(extent.low, extent.low + size)],
        key=lambda each: min(each.high, extent.high) - max(each.low, extent.low),
    )
    low, high = max(region.low, extent.low), min(region.high, extent.high)
    if high - low < size:
        low, high = region.low, region.high
    low += -low % size
    return region, low, max(high - low, size)


def _base(draws: Draws, space: str | None, region: _Region, address: int) -> tuple[Reg, int]:
    """A register that points at the original's address, and its width."""
    if not region.variable:
        return draws.editor.knob(f"{ADDRESS}{address}", 64), 64
    code, offset = draws.editor.prologue, address - region.low
    bits = 32 if space == "shared" else 64
    base = code.compute(f"mov.u{bits}", Sym(region.variable.name), bits=bits)
    if space == "generic":
        base = code.compute(f"cvta.{region.variable.space}.u64", base, bits=64)
    return code.compute(f"add.u{bits}", base, offset, bits=bits) if offset else base, bits


def _runs(seen: Access | None, size: int, span: int) -> tuple[int, int]:
    """The scope and lane stride that give about the sectors or bank passes that were seen."""
    if seen is None or seen.steered not in ("thread", None):
        return WARP, 0
    lanes = seen.threads / seen.requests
    stride = seen.lane_stride if seen.lane_stride is not None else size
    stride = stride if 0 <= stride <= 32 and not stride % size else size

    def misfit(scope: int) -> float:
        groups = max(lanes / 2**scope, 1)
        if not seen.sectors:
            # The fullest of 32 banks, when groups fall among them at random.
            passes = 1 + 0.5 * math.log2(groups) * min(span / 256, 1)
            return abs(passes - seen.bank_passes / seen.requests)
        sectors = groups * max(stride * min(2**scope, lanes) / 32, 1)
        return abs(math.log(sectors * seen.requests / seen.sectors))

    scope = min((each for each in range(WARP + 1) if stride << each <= span), key=misfit, default=0)
    return scope, stride if scope else 0
