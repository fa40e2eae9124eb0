"""Runs kernels that have no host program. It does for them what a host would."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from synth.errors import LaunchError
from synth.frontend import Toolkit
from synth.frontend.bare.arguments import (
    Array,
    Buffers,
    Parameter,
    buffers_in,
    check_plain,
    download,
    laid_out,
    packed,
    upload,
)
from synth.frontend.bare.description import KernelLaunch, shape
from synth.frontend.clang.kernels import padded
from synth.frontend.recording import Recorder
from synth.workflow.kernel_names import is_named, source_name
from synth.workflow.kernel_sources import ReadyKernel, Sources


def perform(
    launches: Sequence[KernelLaunch], flags: Sequence[str], device: Recorder, toolkit: Toolkit
) -> str:
    """Leaves the results in the launches' arrays, and names the compilers."""
    sources = Sources(launches, flags, device, toolkit)
    # A mistake in the last launch is found before the first one runs.
    kernels, arguments, steps = [], [], []
    for index, each in enumerate(launches):
        with _placed(index, launches):
            kernels.append(sources.ready(each))
            arguments.append(_arguments(kernels[-1], each))
    arrays = [array for one in arguments for each in one for array in buffers_in(*each)]
    structs = (each for one in launches for each in one.symbols.values() if isinstance(each, tuple))
    buffers = Buffers(device, [*arrays, *buffers_in(tuple(structs))])
    for index, (kernel, each) in enumerate(zip(kernels, launches, strict=True)):
        with _placed(index, launches):
            values = _values(kernel, arguments[index], buffers)
            block, symbols = _block(kernel, each), _symbols(kernel, each, buffers)
            steps.append((kernel, each, values, block, symbols))
    variables: dict[int, Array] = {}
    for kernel, each, values, block, symbols in steps:
        for address, array in symbols.items():
            if variables.get(address) is not array:
                upload(device, address, array)
                variables[address] = array
        for _ in range(each.repeat):
            kernel.launch(values, block)
    buffers.fetch()
    for address, array in variables.items():
        download(device, address, array)
    return ", ".join(dict.fromkeys(each.compiler for each in kernels))


@contextlib.contextmanager
def _placed(index: int, launches: Sequence[KernelLaunch]) -> Iterator[None]:
    try:
        yield
    except LaunchError as error:
        if len(launches) == 1:
            raise
        raise LaunchError(f"launch {index + 1}: {error}") from None


def _arguments(kernel: ReadyKernel, launch: KernelLaunch) -> list[tuple[object, Parameter]]:
    given, parameters = list(launch.args), kernel.parameters
    if len(parameters) - len(given) <= kernel.optional:
        given += [None] * (len(parameters) - len(given))
    if len(given) != len(parameters):
        types = ", ".join(each.type or f"{each.size} bytes" for each in parameters)
        raise LaunchError(
            f"{kernel.name} takes {len(parameters)} arguments ({types}), not {len(given)}"
        )
    return list(zip(given, parameters, strict=True))


def _values(
    kernel: ReadyKernel, arguments: list[tuple[object, Parameter]], buffers: Buffers
) -> list[bytes]:
    values = []
    for index, (value, parameter) in enumerate(arguments):
        try:
            values.append(packed(value, parameter, buffers))
        except ValueError as error:
            raise LaunchError(f"argument {index} of {kernel.name}: {error}") from None
    return values


def _block(kernel: ReadyKernel, launch: KernelLaunch) -> tuple[int, ...]:
    required = kernel.required_block
    if launch.block is None and required is None:
        raise LaunchError(f"{kernel.name} requires no one block size, so its launch must give one")
    block = shape("block", (required or ()) if launch.block is None else launch.block)
    if required and padded(block, 1) != padded(required, 1):
        raise LaunchError(f"{kernel.name} requires the block {required}, not {block}")
    return block


def _symbols(kernel: ReadyKernel, launch: KernelLaunch, buffers: Buffers) -> dict[int, Array]:
    placed, known = {}, kernel.module.symbols
    for name, value in launch.symbols.items():
        symbol = next((each for each in known if is_named(each, name)), None)
        if symbol is None:
            listed = ", ".join(source_name(each) for each in known if "$" not in each) or "none"
            raise LaunchError(
                f"the source of {kernel.name} has no variable {name}: it has {listed}"
            )
        if isinstance(value, tuple):
            with contextlib.suppress(ValueError):
                value = laid_out(value, buffers)[0]
        if not isinstance(value, np.ndarray | np.generic | bytes):
            raise LaunchError(f"the value of the variable {name} needs a type")
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
        check_plain(array)
        variable = kernel.module.ptx.variables[symbol]
        # PTX declares an array by its bytes, so only its alignment hints at its elements.
        if array.dtype.alignment > variable.align > 1:
            raise LaunchError(f"{name} has elements of {variable.align} bytes, not {array.dtype}")
        if array.nbytes > variable.size:
            raise LaunchError(f"{array.nbytes:,} bytes overrun {name}, which has {variable.size:,}")
        placed[known[symbol].address] = array
    return placed
