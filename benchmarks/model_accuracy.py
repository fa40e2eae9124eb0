"""Both models of `predict` against GPGPU-Sim's recorded cycles."""

import argparse
import os
import statistics
from collections import defaultdict
from pathlib import Path

from references import AsMeasured, Reference, _built, digest, is_chosen, read_references, recorded

import synth
from synth.profile.profiler import Profiler
from synth.profile.schema import Profile

_MODELS = "latency-gap", "mwp-cwp"
_LEFT_OUT = "large", "design", "mechanism"
"""These hold other runs of the same workloads, and microbenchmarks."""


def profile_of(reference: Reference, programs: Path | None) -> Profile:
    """With the PTX and the registers that GPGPU-Sim ran."""
    if reference.source:
        program = _built(reference.source, tuple(reference.flags))
    else:
        assert programs
        program = programs.resolve() / reference.workload
    profiler = Profiler()
    profiler.gpu = reference.machine  # AsMeasured takes the machine from its engine
    with recorded(reference, program, programs) as recording, Path(os.devnull).open("w") as nowhere:
        recording.replay(device := AsMeasured(reference, profiler, nowhere))
    if digest(device.modules) != reference.ptx_sha256:
        raise SystemExit(f"{reference.name}: its PTX is not that of nvcc {reference.nvcc}")
    return profiler.profile(reference.name, reference.args, reference.nvcc, reference.gpu)


def accuracy(options: argparse.Namespace) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    groups: dict[str, list[list[float]]] = defaultdict(list)
    print(f"{'':54}", *(f"{model:>11}" for model in _MODELS))
    for reference in read_references():
        if reference.group in _LEFT_OUT or not (reference.cycles and is_chosen(reference, options)):
            continue
        profile = profile_of(reference, options.programs)
        found = [synth.predict(profile, gpu=reference.machine, model=each) for each in _MODELS]
        errors = [round(each.cycles / reference.cycles - 1, 4) for each in found]
        groups[reference.group].append([abs(each) for each in errors])
        limit = f"{found[0].bottleneck} {found[0].limit}"
        named = {"group": reference.group, "name": reference.name}
        rows.append(named | dict(zip(_MODELS, errors, strict=True)) | {"bottleneck": limit})
        cells = (f"{each:+11.1%}" for each in errors)
        print(f"{reference.group:10}{reference.name:44}", *cells, limit, flush=True)
    for group, errors in groups.items():
        for model, each in zip(_MODELS, zip(*errors, strict=True), strict=True):
            figures = f"mean {statistics.mean(each):.1%}, worst {max(each):.1%}"
            print(f"{group}, {model}: {len(each)} runs, {figures}")
    return rows
