"""Writes a proxy as an Accel-Sim trace."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from synth.errors import FormatError, OutputError
from synth.external.accelsim.writer import COMMAND_LIST, KERNEL_FILES, TraceWriter
from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.leftovers import scratch_folder
from synth.proxy.emit import parse_output
from synth.proxy.manifest import load_manifest
from synth.workflow.api import DEFAULT_GPU
from synth.workflow.machines import machine_of
from synth.workflow.options import StrPath
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Result
from synth.workflow.running import Invocation, run_program

WEIGHTS = "weights.txt"


class Traced(Result):
    folder: Path
    id: str
    gpu: str
    binary_version: int
    launches: int
    thread_instructions: int
    warp_instructions: int
    size_bytes: int


def trace(
    proxy: StrPath,
    output: StrPath | None = None,
    *,
    gpu: StrPath | Gpu = DEFAULT_GPU,
    nvcc: StrPath | None = None,
    on_progress: OnProgress | None = None,
) -> Traced:
    """Writes the proxy in the folder `proxy` as a trace, to `output` or else to `proxy/traces`."""
    source, machine = Path(proxy, "proxy.cu"), machine_of(gpu)
    folder = Path(output) if output else source.with_name("traces")
    manifest, toolkit = load_manifest(source.parent), Toolkit.find(Path(nvcc) if nvcc else None)
    progress = stage(on_progress, "Tracing", manifest.proxy_thread_instructions)
    with _replacing(folder) as staged:
        writer = TraceWriter(staged, machine, progress)
        with (
            (staged / WEIGHTS).open("w") as weights,
            run_program(Invocation(source, (), (), toolkit, weights), machine, writer),
        ):
            printed = parse_output((staged / WEIGHTS).read_text(errors="replace"))
        if printed.id != manifest.id or len(printed.launches) != writer.launches:
            raise FormatError(f"{source} is not the proxy that its manifest describes")
        size_bytes = sum(each.stat().st_size for each in staged.iterdir())
    return Traced(
        folder=folder,
        id=manifest.id,
        gpu=machine.name,
        binary_version=writer.binary_version,
        launches=writer.launches,
        thread_instructions=writer.thread_instructions,
        warp_instructions=writer.warp_instructions,
        size_bytes=size_bytes,
    )


@contextlib.contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, which takes the place of `folder` if nothing fails."""
    place = folder.resolve()
    try:
        _check_replaceable(folder)
        place.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(place.parent) as scratch:
            staged, earlier = scratch / "new", scratch / "old"
            staged.mkdir()
            yield staged
            try:
                if place.exists():
                    _check_replaceable(folder)
                    place.rename(earlier)
                staged.rename(place)
            finally:
                if earlier.exists() and not place.exists():
                    earlier.rename(place)
    except OSError as error:
        raise OutputError(f"cannot write the trace to {folder}: {error.strerror}") from None


def _check_replaceable(folder: Path) -> None:
    """Only an empty folder or a proxy's trace is. A trace from a real GPU has no weights."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OutputError(f"cannot write the trace to {folder}: it is not a folder")
    if folder.samefile("."):
        raise OutputError(f"the trace would replace the current folder, {folder}; name another")
    is_trace = (folder / WEIGHTS).is_file() and (folder / COMMAND_LIST).is_file()
    for each in sorted(folder.iterdir()):
        if not (is_trace and any(map(each.match, (WEIGHTS, COMMAND_LIST, KERNEL_FILES)))):
            raise OutputError(
                f"{folder} holds {each.name}, which is not of a proxy's trace; name another folder"
            )
