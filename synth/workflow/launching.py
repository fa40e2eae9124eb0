"""Runs kernels that have no host program. It does for them what a host would."""

from collections.abc import Sequence

import numpy as np

from synth.errors import LaunchError
from synth.frontend import Toolkit
from synth.frontend.bare.arguments import (
    Array,
    Buffers,
    check_plain,
    download,
    is_buffer,
    packed,
    upload,
)
from synth.frontend.bare.description import KernelLaunch, shape
from synth.frontend.clang.kernels import padded
from synth.frontend.recording import Recorder
from synth.workflow.kernel_names import is_named
from synth.workflow.kernel_sources import ReadyKernel, Sources


def perform(
    launches: Sequence[KernelLaunch], flags: Sequence[str], device: Recorder, toolkit: Toolkit
) -> str:
    """Leaves the results in the launches' arrays, and names the compilers."""
    sources = Sources(launches, flags, device, toolkit)
    kernels = [sources.ready(each) for each in launches]
    buffers = Buffers(device, (each for one in launches for each in one.args if is_buffer(each)))
    # A mistake in the last launch is found before the first one runs.
    steps = [
        (kernel, each, _values(kernel, each, buffers), _block(kernel, each), _symbols(kernel, each))
        for kernel, each in zip(kernels, launches, strict=True)
    ]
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


def _values(kernel: ReadyKernel, launch: KernelLaunch, buffers: Buffers) -> list[bytes]:
    given, parameters = list(launch.args), kernel.parameters
    if len(parameters) - len(given) <= kernel.optional:
        given += [None] * (len(parameters) - len(given))
    if len(given) != len(parameters):
        types = ", ".join(each.type or f"{each.size} bytes" for each in parameters)
        raise LaunchError(
            f"{kernel.name} takes {len(parameters)} arguments ({types}), not {len(given)}"
        )
    values = []
    for index, (value, parameter) in enumerate(zip(given, parameters, strict=True)):
        try:
            values.append(packed(value, parameter, buffers))
        except ValueError as error:
            raise LaunchError(f"argument {index} of {kernel.name}: {error}") from None
    return values


def _block(kernel: ReadyKernel, launch: KernelLaunch) -> tuple[int, ...]:
    required = kernel.required_block
    if launch.block is None and required is None:
        raise LaunchError(f"{kernel.name} requires no one block size, so its launch must give one")
    block = shape("block", launch.block or required or ())
    if required and padded(block, 1) != padded(required, 1):
        raise LaunchError(f"{kernel.name} requires the block {required}, not {block}")
    return block


def _symbols(kernel: ReadyKernel, launch: KernelLaunch) -> dict[int, Array]:
    placed, known = {}, kernel.module.symbols
    for name, value in launch.symbols.items():
        variable = next((known[each] for each in known if is_named(each, name)), None)
        if variable is None:
            raise LaunchError(f"the source of {kernel.name} has no variable {name}")
        if not isinstance(value, np.ndarray | np.generic | bytes):
            raise LaunchError(f"the value of the variable {name} needs a type")
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
        check_plain(array)
        if array.nbytes > variable.size:
            raise LaunchError(f"{array.nbytes:,} bytes overrun {name}, which has {variable.size:,}")
        placed[variable.address] = array
    return placed
