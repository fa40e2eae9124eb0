"""A stratum's sampled launch, and the steps that run some part of it."""

from dataclasses import dataclass, replace
from functools import cached_property

from synth.gpus import Gpu, blocks_per_sm
from synth.profile.schema import Call, Sample, Stratum, Table
from synth.proxy import cache_state
from synth.proxy.rewrite import Changes, Variant
from synth.proxy.rewrite.blocks import STEP
from synth.proxy.rewrite.one_sm import SMS
from synth.proxy.rewrite.stagger import SLEEPERS
from synth.proxy.script import BlockSample, Place, Run, Step, Upload, Warm, Wave
from synth.proxy.workshop import Workshop

_SECTOR_EFFORT = 50


@dataclass(frozen=True)
class Warmth:
    """How much of the cache state is restored beyond what copies can do."""

    dirty: bool = False
    predecessors: int = 0
    midway: bool = False
    """Adds what the launch itself has left in L2 by the time of its later blocks."""
    evicted: float = 1.0
    """If so, how much of what it stores reaches DRAM before it ends."""


COLD = Warmth()


@dataclass(frozen=True)
class Trial:
    """One timed launch."""

    waves: int = 0
    """Zero for the whole grid."""
    remainder: bool = False
    spread: bool = False
    keep: float = 1.0
    """The fraction of the cut loops' trips."""
    warmth: Warmth = COLD
    one_sm: bool = False
    stagger: int = 0
    """The cycles over which the first blocks' starts are spread, if they keep all trips."""
    native: bool = False
    """Keeps the real opcodes, whatever the target. Only a reference does."""


class Specimen:
    def __init__(self, workshop: Workshop, stratum: Stratum, least_trips: float) -> None:
        self.workshop, self.stratum, self._least_trips = workshop, stratum, least_trips
        self.sample = cache_state.as_inherited(stratum.samples[0], workshop.layout)
        self.call = self.sample.call
        self.anatomy = workshop.anatomies[self.call.kernel]
        self.blocks = self.call.grid[0] * self.call.grid[1] * self.call.grid[2]
        self.threads = self.call.block[0] * self.call.block[1] * self.call.block[2]
        sectors = sum(each.sectors for each in stratum.accesses)
        self.effort = 1 + _SECTOR_EFFORT * sectors / stratum.thread_instructions
        """What simulating one of its instructions takes, where one that only computes takes 1."""
        self.lanes_ratio = 1.0
        """How much fuller its warps are on drawn tables, since time follows warps' instructions.
        It stays 1 where the kernel gains instructions, whose cost is not known."""
        self._variants: dict[tuple[Changes, bool], Variant] = {}
        self.has_own_data = any(each.contents for each in self.sample.tables)
        # The program's own data ends its loops, and a cap would slow them.
        capped = frozenset() if self.has_own_data else self.anatomy.unbounded_loops
        self.set_draws(Changes(drawn_loops=self.anatomy.spins, capped_loops=capped))

    def set_draws(self, draws: Changes) -> None:
        stratum, loops = self.stratum, self.anatomy.loops
        self.draws = draws
        counted_down = draws.drawn_loops | draws.capped_loops
        self.cuttable_loops = self.anatomy.loops_to_cut(stratum, counted_down, self._least_trips)
        inside = {block for header in self.cuttable_loops for block in loops[header].blocks}
        work = sum(each.threads * each.instructions for each in stratum.nodes if each.pc in inside)
        self.share_of_cut_loops = min(work / stratum.thread_instructions, 1)

    @property
    def trips(self) -> float:
        return max(self.cuttable_loops.values(), default=1.0)

    def share_kept(self, keep: float) -> float:
        """About what part of a block's work is left, with this fraction of the cut loops' trips."""
        return 1 - self.share_of_cut_loops * (1 - min(keep + 1 / self.trips, 1))

    def wave(self, gpu: Gpu) -> Wave:
        shared = self.anatomy.kernel.shared_bytes + self.call.dynamic_shared_bytes
        registers = self.anatomy.profile.registers
        return Wave(gpu.sm.count, blocks_per_sm(gpu, self.threads, registers, shared))

    def variant(self, trial: Trial) -> Variant:
        cut = frozenset(self.cuttable_loops if trial.keep < 1 else ())
        changes = replace(self.draws, cut_loops=cut, sampled=trial.waves > 0)
        changes = replace(changes, spread=trial.spread, one_sm=trial.one_sm)
        changes = replace(changes, staggered=trial.stagger > 0)
        if (key := (changes, trial.native)) not in self._variants:
            self._variants[key] = self.workshop.variant(self.call, self.stratum, *key)
        return self._variants[key]

    @cached_property
    def uploads(self) -> list[Upload]:
        return [self._upload(table, number) for number, table in enumerate(self.sample.tables)]

    def _upload(self, table: Table, number: int) -> Upload:
        layout, symbols = self.workshop.layout, self.anatomy.kernel.symbols
        place = Place(layout.offset(table.address))
        for buffer in self.call.buffers:
            variable = symbols.get(buffer.symbol or "")
            inside = 0 <= table.address - buffer.address < buffer.size
            if inside and variable and variable.space == "const":
                place = Place(table.address - buffer.address, variable.name)
        targets = (
            column.origin + column.unit * column.highest
            for stretch in table.stretches
            for column in stretch.columns
            if column.pointers
        )
        return Upload(place, table, 1000 * number, layout.shift(next(targets, table.address)))

    def run(self, trial: Trial) -> Run:
        variant = self.variant(trial)
        stagger = round(trial.stagger * self.share_kept(trial.keep))
        run = self.workshop.run(self.call, variant, trial.keep, stagger)
        if not trial.waves:
            return run
        offsets = map(variant.knobs.get, (STEP, SMS, SLEEPERS))
        return replace(run, sample=BlockSample(trial.waves, 0, trial.remainder, *offsets))

    def prepare(self, warmth: Warmth, first: bool) -> list[Step]:
        """What comes before a timed launch. Tables that it can't write are uploaded once."""
        steps: list[Step] = [each for each in self.uploads if first or each.table.written]
        layout = self.workshop.layout
        steps += cache_state.restore(self.history(warmth), layout, warmth.dirty)
        steps += cache_state.reread(self.stratum, layout) if warmth.midway else []
        steps += [self.workshop.repeat(each) for each in self.predecessors(warmth)]
        # A run on one SM would otherwise wait for DRAM at its queue.
        return [*steps, Warm(layout.unused_word, 4)]

    def history(self, warmth: Warmth) -> Sample:
        if not warmth.midway:
            return self.sample
        return cache_state.midway(self.sample, self.workshop.layout, warmth.evicted)

    def predecessors(self, warmth: Warmth) -> tuple[Call, ...]:
        return self.sample.predecessors[-warmth.predecessors :] if warmth.predecessors else ()
