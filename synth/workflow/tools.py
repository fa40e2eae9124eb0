"""The calls that run no kernel: show, cc and doctor. They start without the emulator."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from synth.errors import ToolError, UsageError
from synth.profile.file import load_profile
from synth.profile.schema import KernelProfile, Profile
from synth.proxy.manifest import Manifest, load_manifest
from synth.workflow.kernel_names import kernels_named, signature
from synth.workflow.kernel_names import source_name as source_name
from synth.workflow.results import Result
lazy from synth import frontend
lazy from synth.external.gpgpusim import GpgpuSim
lazy from synth.frontend import native
lazy from synth.gpus import Gpu
lazy from synth.workflow.machines import machine_of
lazy from synth.workflow.options import StrPath


class ShownKernel(Result):
    name: str
    """As in the source, such as `reduce<256>`. The mangled name is in `profile`."""
    signature: str
    launches: int
    thread_instructions: int
    warp_instructions: int
    strata: tuple[int, ...]
    """The chosen indices into `profile.strata`, with the most thread instructions first."""
    profile: KernelProfile = Field(repr=False)


class Shown(Result):
    """The totals are the whole program's, whichever kernels were chosen."""

    program: str
    arguments: tuple[str, ...] = ()
    compiler: str
    device: str
    launches: int
    thread_instructions: int
    warp_instructions: int | None = None
    kernels: tuple[ShownKernel, ...] = ()
    """With the most thread instructions first. There are none in a folder without a profile."""
    manifest: Manifest | None = None


class Compiled(Result):
    command: tuple[str, ...]
    stdout: str
    stderr: str


class Prerequisite(Result):
    name: str
    required: bool
    found: bool
    version: str | None
    detail: str
    purpose: str
    remedy: str


class Diagnosed(Result):
    ok: bool
    """Whether everything that is required was found."""
    checks: tuple[Prerequisite, ...]


def show(
    source: StrPath | Profile, *, kernel: str | None = None, stratum: int | None = None
) -> Shown:
    """Reads a profile, or a proxy's folder. `kernel` is a name or a part of one."""
    if isinstance(source, Profile):
        return _shown(source, None, kernel, stratum)
    path = Path(source)
    if not path.is_dir():
        return _shown(load_profile(path), None, kernel, stratum)
    stored = path / "profile.json"
    manifest = load_manifest(path)
    profile = load_profile(stored) if stored.exists() else None
    if profile:
        return _shown(profile, manifest, kernel, stratum)
    if kernel is not None or stratum is not None:
        raise UsageError(f"{path} does not hold its proxy's profile; name the profile instead")
    return Shown(
        program=manifest.program,
        arguments=manifest.arguments,
        compiler=manifest.compiler,
        device=manifest.gpu,
        launches=manifest.original_launches,
        thread_instructions=manifest.original_thread_instructions,
        manifest=manifest,
    )


def cc(
    args: Sequence[str],
    *,
    gpu: StrPath | Gpu | None = None,
    nvcc: StrPath | None = None,
    host: str | None = None,
) -> Compiled:
    """Runs nvcc on `args`, with the flags that make a program capturable.

    An OpenCL program goes to gcc, and anything goes to the compiler that `host` names.
    """
    machine = None if gpu is None else machine_of(gpu)
    toolkit = frontend.Toolkit.find(Path(nvcc) if nvcc else None)
    built = native.host_cc(args, host) if host else native.either_cc(args, toolkit, machine)
    return Compiled.model_validate(built, from_attributes=True)


def doctor(*, nvcc: StrPath | None = None) -> Diagnosed:
    """What is installed, what is missing, and how to get it."""
    found = frontend.checks(Path(nvcc) if nvcc else None)
    checks = [Prerequisite.model_validate(each, from_attributes=True) for each in found]
    ok = all(each.found for each in checks if each.required)
    return Diagnosed(ok=ok, checks=(*checks, _gpgpusim()))


def _gpgpusim() -> Prerequisite:
    try:
        found = GpgpuSim.find()
        version, detail = found.version, f"{found.runtime}, with {found.toolkit.name}"
    except ToolError as error:
        found, version, detail = None, None, str(error)
    return Prerequisite(
        name="GPGPU-Sim",
        required=False,
        found=found is not None,
        version=version,
        detail=detail,
        purpose="judges proxies",
        remedy="build it, then set GPGPUSIM_ROOT and CUDA_INSTALL_PATH",
    )


def _shown(
    profile: Profile, manifest: Manifest | None, kernel: str | None, stratum: int | None
) -> Shown:
    kernels = sorted(
        chosen_kernels(profile.kernels, kernel), key=lambda each: -each.thread_instructions
    )
    if stratum is not None and len(kernels) > 1:
        raise UsageError(f"a stratum belongs to one kernel; choose one of {_names(kernels)}")
    return Shown(
        program=profile.program,
        arguments=profile.arguments,
        compiler=profile.compiler,
        device=profile.device,
        launches=profile.launches,
        thread_instructions=profile.thread_instructions,
        warp_instructions=profile.warp_instructions,
        kernels=tuple(_shown_kernel(each, stratum) for each in kernels),
        manifest=manifest,
    )


def _shown_kernel(kernel: KernelProfile, stratum: int | None) -> ShownKernel:
    name, indices = source_name(kernel.name), range(len(kernel.strata))
    if stratum is not None and stratum not in indices:
        raise UsageError(f"{name} has no stratum {stratum}; its last is {indices[-1]}")
    chosen = indices if stratum is None else [stratum]
    return ShownKernel(
        name=name,
        signature=signature(kernel.name),
        launches=kernel.launches,
        thread_instructions=kernel.thread_instructions,
        warp_instructions=kernel.warp_instructions,
        strata=tuple(sorted(chosen, key=lambda n: -kernel.strata[n].thread_instructions)),
        profile=kernel,
    )


def chosen_kernels(kernels: Sequence[KernelProfile], name: str | None) -> Sequence[KernelProfile]:
    if name is None:
        return kernels
    if matches := kernels_named([each.name for each in kernels], name):
        return [each for each in kernels if each.name in matches]
    raise UsageError(f"no kernel is named `{name}`; the profile has {_names(kernels)}")


def _names(kernels: Sequence[KernelProfile]) -> str:
    return ", ".join(source_name(each.name) for each in kernels)
