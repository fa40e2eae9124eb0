"""From a profile to the files of a proxy."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace

from synth.emulator.device import Progress
from synth.gpus import Gpu
from synth.profile.schema import Profile
from synth.proxy import manifest, search
from synth.proxy.cache_state import first_launch
from synth.proxy.cuts import LENGTHS, sampled
from synth.proxy.emit import Header, RegisterCounter, emit, opencl_stand_ins
from synth.proxy.manifest import Check, Manifest, Match, Method, Representative
from synth.proxy.measuring import Laboratory
from synth.proxy.panel import panel
from synth.proxy.plan import Part, Plan
from synth.proxy.raw import raw_plan
from synth.proxy.references import References
from synth.proxy.script import Run, Script, Step
from synth.proxy.specimen import Specimen
from synth.proxy.workshop import Workshop
from synth.ptx.kernel import Kernel
from synth.ptx.portable import Target

# A short loop, such as a tree reduction, differs in every trip. The published method cuts it too.
_LEAST_TRIPS = {"all": 12, "loops": 2}


@dataclass(frozen=True)
class Settings:
    method: Method = "all"
    max_error: float = 0.02
    trip_factor: float | None = None
    speedup: float | None = None
    match: Match = "estimate"
    all_sms: bool = False
    target: Target = "stock"
    panel: tuple[Gpu, ...] = field(default=(), repr=False)
    """Machines on which to check a cut, beside the usual two."""


def plan_proxy(
    profile: Profile, gpu: Gpu, settings: Settings, progress: Progress | None = None
) -> tuple[Plan, Script]:
    workshop = Workshop(profile, gpu, settings.target, settings.panel)
    specimens = [
        [Specimen(workshop, each, _LEAST_TRIPS[settings.method]) for each in kernel.strata]
        for kernel in profile.kernels
    ]
    laboratory = Laboratory(gpu, workshop.layout.arena_bytes, progress)
    references = References(specimens, laboratory, panel(gpu, settings.panel))
    plan = _search(references, settings)
    by_length = {1: plan.parts}
    for length in LENGTHS:
        by_length[length] = [each.lengthened(references, length) for each in plan.parts]
    opening = first_launch(workshop.layout)
    lengths = _with_distinct_names(
        {n: opening + [s for part in parts for s in part.steps()] for n, parts in by_length.items()}
    )
    return plan, Script(workshop.layout.arena_bytes, lengths.pop(1), lengths)


def _search(references: References, settings: Settings) -> Plan:
    if settings.method == "loops":
        return search.loops_only(references, settings.max_error, settings.trip_factor)
    if settings.match == "raw":
        return raw_plan(references, settings.max_error)
    if settings.speedup:
        return search.within_budget(references, settings.speedup, not settings.all_sms)
    return search.all_levers(references, settings.max_error, not settings.all_sms)


def _with_distinct_names(lengths: dict[int, list[Step]]) -> dict[int, tuple[Step, ...]]:
    """A kernel's first timed rewriting keeps its name, and others are numbered."""
    runs = [each for steps in lengths.values() for each in steps if isinstance(each, Run)]
    uses: Counter[str] = Counter()
    renamed: dict[Kernel, Kernel] = {}
    for kernel in dict.fromkeys(run.kernel for run in sorted(runs, key=lambda run: not run.factor)):
        uses[kernel.name] += 1
        suffix = f"__{uses[kernel.name]}" if uses[kernel.name] > 1 else ""
        renamed[kernel] = replace(kernel, name=kernel.name + suffix)
    return {
        length: tuple(
            replace(each, kernel=renamed[each.kernel]) if isinstance(each, Run) else each
            for each in steps
        )
        for length, steps in lengths.items()
    }


def synthesize_files(
    profile: Profile,
    gpu: Gpu,
    settings: Settings,
    count_registers: RegisterCounter,
    progress: Progress | None = None,
) -> tuple[Manifest, dict[str, str]]:
    plan, script = plan_proxy(profile, gpu, settings, progress)
    runs = [each for each in script.steps if isinstance(each, Run)]
    representatives = tuple(_describe(part, gpu) for part in plan.parts)
    inputs = profile.model_dump_json() + repr((settings, representatives, [r.factor for r in runs]))
    variants = [each.weighted.specimen.variant(each.weighted.cut.trials[0]) for each in plan.parts]
    stand_ins = {each.kernel.name: opencl_stand_ins(each.kernel) for each in variants}
    opening = runs[0]
    described = Manifest(
        id=hashlib.sha256(inputs.encode()).hexdigest()[:12],
        program=profile.program,
        arguments=profile.arguments,
        compiler=profile.compiler,
        gpu=gpu.name,
        method=settings.method,
        max_error=settings.max_error,
        match=settings.match,
        target=settings.target,
        speedup=settings.speedup,
        original_launches=profile.launches,
        original_thread_instructions=profile.thread_instructions,
        proxy_launches=sum(run.repeats for run in runs),
        proxy_thread_instructions=sum(each.thread_instructions for each in representatives)
        + opening.total_blocks * opening.block[0] * len(opening.kernel.body),
        cut_error=plan.cut_error,
        panel_error=max(plan.panel_errors.values(), default=None),
        panel=tuple(Check(machine=name, error=each) for name, each in plan.panel_errors.items()),
        gains=plan.gains(profile.thread_instructions, gpu),
        representatives=representatives,
        substitutions={each.kernel.name: each.substituted for each in variants if each.substituted},
        opencl_substitutions={name: uses for name, uses in stand_ins.items() if uses},
    )
    header = Header(described.id, profile.program, profile.thread_instructions)
    files = emit(script, header, gpu, count_registers)
    return described, files | {manifest.FILE_NAME: manifest.manifest_text(described)}


def _describe(part: Part, gpu: Gpu) -> Representative:
    specimen, cut = part.weighted.specimen, part.weighted.cut
    samples = [sampled(specimen, cut.trial(waves, 1), specimen.wave(gpu)) for waves in cut.waves]
    total, trips = specimen.blocks, specimen.trips
    steps = part.steps()
    return Representative(
        kernel=specimen.anatomy.kernel.name,
        launch=specimen.sample.index,
        stands_for_launches=round(part.launches, 3),
        original_blocks=total,
        blocks=tuple(each.blocks for each in samples),
        one_sm=cut.one_sm,
        staggered=cut.stagger > 0,
        spread=cut.spread,
        original_trips=round(trips, 1) if specimen.cuttable_loops else None,
        trips=tuple(round(1 + (trips - 1) * keep, 1) for keep in cut.keeps if keep < 1),
        warm_up_launches=sum(isinstance(each, Run) and not each.factor for each in steps),
        tables=len(specimen.uploads),
        kept_bytes=sum(each.size for each in specimen.sample.tables if each.contents),
        drawn_branches=len(specimen.draws.drawn_guards),
        drawn_loops=len(specimen.draws.drawn_loops),
        drawn_addresses=len(specimen.draws.drawn_addresses),
        thread_instructions=part.instructions,
        limit=part.limit,
    )
