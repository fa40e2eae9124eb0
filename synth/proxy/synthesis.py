"""From a profile to the files of a proxy."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace

from synth.emulator.device import Progress
from synth.gpus import Gpu
from synth.profile.schema import Profile
from synth.proxy import manifest
from synth.proxy.cache_state import first_launch
from synth.proxy.cuts import trips_of
from synth.proxy.emit import Header, RegisterCounter, emit
from synth.proxy.manifest import Manifest, Method, Representative
from synth.proxy.measuring import Laboratory
from synth.proxy.script import Run, Script, Step
from synth.proxy.search import Part, Plan, Search
from synth.proxy.specimen import Specimen, Workshop
from synth.ptx.kernel import Kernel

# A short loop, such as a tree reduction, differs in every trip. The published method cuts it too.
_LEAST_TRIPS = {"all": 12, "loops": 2}


@dataclass(frozen=True)
class Settings:
    method: Method = "all"
    max_error: float = 0.02
    trip_factor: float | None = None


def plan_proxy(
    profile: Profile, gpu: Gpu, settings: Settings, progress: Progress | None = None
) -> tuple[Plan, Script]:
    workshop = Workshop(profile, gpu)
    specimens = [
        [Specimen(workshop, each, _LEAST_TRIPS[settings.method]) for each in kernel.strata]
        for kernel in profile.kernels
    ]
    search = Search(specimens, Laboratory(gpu, workshop.layout.arena_bytes, progress))
    if settings.method == "loops":
        plan = search.loops_only(settings.max_error, settings.trip_factor)
    else:
        plan = search.all_levers(settings.max_error)
    steps = first_launch(workshop.layout)
    for part in plan.parts:
        steps += part.weighted.steps(part.launches, part.repeats)
    return plan, Script(workshop.layout.arena_bytes, _with_distinct_names(steps))


def _with_distinct_names(steps: list[Step]) -> tuple[Step, ...]:
    """A kernel's first timed rewriting keeps its name, and others are numbered."""
    runs = sorted((each for each in steps if isinstance(each, Run)), key=lambda run: not run.factor)
    uses: Counter[str] = Counter()
    renamed: dict[Kernel, Kernel] = {}
    for kernel in dict.fromkeys(run.kernel for run in runs):
        uses[kernel.name] += 1
        suffix = f"__{uses[kernel.name]}" if uses[kernel.name] > 1 else ""
        renamed[kernel] = replace(kernel, name=kernel.name + suffix)
    return tuple(
        replace(each, kernel=renamed[each.kernel]) if isinstance(each, Run) else each
        for each in steps
    )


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
    inputs = profile.model_dump_json() + repr((representatives, [run.factor for run in runs]))
    variants = (each.weighted.specimen.variant(each.weighted.cut.trials[0]) for each in plan.parts)
    opening = runs[0]
    described = Manifest(
        id=hashlib.sha256(inputs.encode()).hexdigest()[:12],
        program=profile.program,
        arguments=profile.arguments,
        compiler=profile.compiler,
        gpu=gpu.name,
        method=settings.method,
        max_error=settings.max_error,
        original_launches=profile.launches,
        original_thread_instructions=profile.thread_instructions,
        proxy_launches=sum(run.repeats for run in runs),
        proxy_thread_instructions=sum(each.thread_instructions for each in representatives)
        + opening.total_blocks * opening.block[0] * len(opening.kernel.body),
        cut_error=plan.cut_error,
        panel_error=plan.panel_error,
        representatives=representatives,
        substitutions={each.kernel.name: each.substituted for each in variants if each.substituted},
    )
    header = Header(described.id, profile.program, profile.thread_instructions)
    files = emit(script, header, gpu, count_registers)
    return described, files | {manifest.FILE_NAME: manifest.manifest_text(described)}


def _describe(part: Part, gpu: Gpu) -> Representative:
    specimen, cut = part.weighted.specimen, part.weighted.cut
    samples = map(cut.sample, cut.waves)
    total, trips = specimen.blocks, trips_of(specimen)
    steps = part.weighted.steps(part.launches)
    return Representative(
        kernel=specimen.anatomy.kernel.name,
        launch=specimen.sample.index,
        stands_for_launches=round(part.launches, 3),
        original_blocks=total,
        blocks=tuple(each.blocks(total, specimen.wave(gpu)) if each else total for each in samples),
        spread=cut.spread,
        original_trips=round(trips, 1) if specimen.cuttable_loops else None,
        trips=tuple(round(1 + (trips - 1) * keep, 1) for keep in cut.keeps if keep < 1),
        warm_up_launches=sum(isinstance(each, Run) and not each.factor for each in steps),
        tables=len(specimen.uploads),
        drawn_branches=len(specimen.draws.drawn_guards),
        drawn_loops=len(specimen.draws.drawn_loops),
        drawn_addresses=len(specimen.draws.drawn_addresses),
        thread_instructions=part.weighted.cost * part.repeats,
    )
