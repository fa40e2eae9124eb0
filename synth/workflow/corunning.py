"""The call that predicts, and can simulate, programs that share a GPU's SMs."""

import contextlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from synth.errors import UsageError
from synth.gpus import Gpu
from synth.models.partitioning import best_shares
from synth.models.sharing import Contender, together
from synth.profile.schema import Profile
from synth.workflow.machines import machine_of
from synth.workflow.predicting import opened
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Result
lazy from synth.timing.partitions import Program
lazy from synth.workflow import options
lazy from synth.workflow.options import Input, StrPath
lazy from synth.workflow.side_by_side import captured, simulated_cycles, stand_in


class Corunner(Result):
    name: str
    sms: int
    cycles_on_all_sms: float
    """Alone."""
    solo_cycles: float
    """Alone on its share."""
    cycles: float
    slowdown: float
    deadline: float | None
    meets_deadline: bool | None
    simulated_solo_cycles: int | None = None
    simulated_cycles: int | None = None
    simulated_slowdown: float | None = None


class Corun(Result):
    """Cycles leave out launch latency, and lists are in the order of the programs."""

    gpu: str
    sms: tuple[int, ...]
    cycles: tuple[float, ...]
    solo_cycles: tuple[float, ...]
    slowdowns: tuple[float, ...]
    total_cycles: float
    """Until the last has ended."""
    serial_cycles: float
    """If they ran one after another, each on all the SMs."""
    deadlines_met: bool | None
    slowdown_error: float | None
    """The mean against the built-in simulator, if it was run."""
    programs: tuple[Corunner, ...]
    notes: tuple[str, ...]


def corun(
    programs: Sequence[Input | Profile],
    *,
    sms: Sequence[int] | None = None,
    best: bool = False,
    deadlines: Sequence[float | None] | None = None,
    simulate: bool = False,
    gpu: StrPath | Gpu = "rtx2060",
    args: Sequence[Sequence[str]] | None = None,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Corun:
    """Each program's latency on its share of the SMs, alone and with the others beside it.

    A program is a profile, a proxy's folder, or an input as `simulate` takes it, with its entry of
    `args`. `best` searches for the shares, within any `deadlines`, which are in cycles. With
    neither `sms` nor `best`, the shares are equal.
    """
    machine = machine_of(gpu)
    if isinstance(programs, str | os.PathLike | Profile) or len(programs) < 2:
        raise UsageError("a co-run needs two or more profiles or programs")
    names = [_name(each, number) for number, each in enumerate(programs, 1)]
    limits = _checked_deadlines(names, deadlines)
    if best and sms is not None:
        raise UsageError("give the shares of the SMs or search for the best, not both")
    shares = _checked_shares(names, sms, machine)
    if args and len(args) != len(names):
        raise UsageError(f"{len(names)} programs need as many lists of arguments, not {len(args)}")

    with contextlib.ExitStack() as stack:
        profiles: list[Profile] = []
        replays: list[Program | None] = []
        for source, name, own in zip(programs, names, args or [()] * len(names), strict=True):
            if isinstance(source, Profile) or (
                isinstance(source, str | os.PathLike) and _is_profile(Path(source))
            ):
                if own:
                    raise UsageError(f"{name} is a profile, and takes no arguments")
                profile, replay = opened(source), None
            else:
                invocation = options.invocation(source, own, flags, nvcc, stdout)
                profile, replay = stack.enter_context(captured(invocation, machine, on_progress))
            profiles.append(profile)
            replays.append(replay)
        contenders = [Contender(each, machine) for each in profiles]
        shares = best_shares(contenders, machine.sm.count, limits) if best else shares
        ends = together(contenders, shares)
        rows = list(map(_row, names, contenders, shares, ends, limits, strict=True))
        notes = []
        if simulate:
            runs = [
                replay or stand_in(profile, machine)
                for replay, profile in zip(replays, profiles, strict=True)
            ]
            progress = stage(on_progress, "Simulating")
            alone, beside = simulated_cycles(machine, runs, shares, progress)
            rows = list(map(_with_simulation, rows, alone, beside, strict=True))
            if None in replays:
                notes.append(
                    "A profile is simulated from its sampled launches, with drawn data. "
                    "Name the program itself to simulate exactly what it does."
                )
    return _summed(machine, rows, notes)


def _name(source: Input | Profile, number: int) -> str:
    if isinstance(source, Profile):
        return source.program
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"program {number}"


def _is_profile(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() == ".json":
        return True
    with contextlib.suppress(OSError), path.open("rb") as file:
        return b'"kernel-synth' in file.read(64)
    return False


def _checked_deadlines(
    names: Sequence[str], deadlines: Sequence[float | None] | None
) -> Sequence[float | None]:
    if deadlines is None:
        return [None] * len(names)
    if len(deadlines) != len(names):
        raise UsageError(f"{len(names)} programs need as many deadlines, not {len(deadlines)}")
    for name, deadline in zip(names, deadlines, strict=True):
        if deadline is not None and not 0 < deadline < math.inf:
            raise UsageError(f"the deadline of {name} is {deadline:g} cycles, and must be positive")
    return deadlines


def _checked_shares(names: Sequence[str], sms: Sequence[int] | None, gpu: Gpu) -> tuple[int, ...]:
    count = gpu.sm.count
    if sms is None:
        if len(names) > count:
            raise UsageError(f"{len(names)} programs need an SM each, and {gpu.name} has {count}")
        return tuple((count + n) // len(names) for n in reversed(range(len(names))))
    if len(sms) != len(names):
        raise UsageError(f"{len(names)} programs need as many shares of the SMs, not {len(sms)}")
    for name, share in zip(names, sms, strict=True):
        if share < 1 or share % 1:
            raise UsageError(f"the share of {name} is {share} SMs; each needs one or more, whole")
    if sum(sms) > count:
        listed = " + ".join(f"{share} for {name}" for name, share in zip(names, sms, strict=True))
        raise UsageError(f"the shares add up to {sum(sms)} SMs ({listed}); {gpu.name} has {count}")
    return tuple(map(int, sms))


def _row(name: str, program: Contender, sms: int, end: float, deadline: float | None) -> Corunner:
    return Corunner(
        name=name,
        sms=sms,
        cycles_on_all_sms=program.alone(program.gpu.sm.count),
        solo_cycles=program.alone(sms),
        cycles=end,
        slowdown=end / program.alone(sms),
        deadline=deadline,
        meets_deadline=None if deadline is None else end <= deadline,
    )


def _with_simulation(row: Corunner, alone: int, beside: int) -> Corunner:
    figures = {"solo_cycles": alone, "cycles": beside, "slowdown": beside / alone}
    return row.model_copy(update={f"simulated_{key}": value for key, value in figures.items()})


def _summed(gpu: Gpu, rows: Sequence[Corunner], notes: Sequence[str]) -> Corun:
    verdicts = [each.meets_deadline for each in rows if each.deadline]
    errors = [abs(e.slowdown / e.simulated_slowdown - 1) for e in rows if e.simulated_slowdown]
    return Corun(
        gpu=gpu.name,
        sms=tuple(each.sms for each in rows),
        cycles=tuple(each.cycles for each in rows),
        solo_cycles=tuple(each.solo_cycles for each in rows),
        slowdowns=tuple(each.slowdown for each in rows),
        total_cycles=max(each.cycles for each in rows),
        serial_cycles=sum(each.cycles_on_all_sms for each in rows),
        deadlines_met=all(verdicts) if verdicts else None,
        slowdown_error=sum(errors) / len(errors) if errors else None,
        programs=tuple(rows),
        notes=tuple(notes),
    )
