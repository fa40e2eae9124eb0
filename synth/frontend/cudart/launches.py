"""The ways to launch a kernel."""

from synth.errors import LaunchError, UnsupportedError
from synth.frontend.cudart.calls import accept, serves
from synth.frontend.cudart.mirrors import Mirror
from synth.frontend.cudart.runtime import Runtime
from synth.frontend.cudart.unified import map_pointers
lazy from synth.emulator.device import Launch

# Of cudaLaunchAttributeID. The hints are of caching, priority and overlap, and change no result.
_COOPERATIVE, _CLUSTER_SHAPE = 2, 4
_HINTS = frozenset({0, 1, 3, 5, 6, 8, 9, 10, 14, 16})
_ATTRIBUTE_BYTES = 72


# The stand-in library answers these itself.
accept("__cudaPushCallConfiguration", "__cudaPopCallConfiguration")


@serves("__synthUnconfiguredLaunch")
def _refuse_unconfigured(_runtime: Runtime) -> None:
    raise LaunchError("a kernel was called with no <<<grid, block>>>")


# A dim3 is passed as two words: x with y, and z.
@serves("cudaLaunchKernel", "__cudaLaunchKernel")
def _launch(runtime: Runtime, function: int, *words: int) -> None:
    _run(runtime, function, words, cooperative=False)


@serves("cudaLaunchCooperativeKernel")
def _launch_cooperative(runtime: Runtime, function: int, *words: int) -> None:
    _run(runtime, function, words, cooperative=True)


@serves("cudaLaunchKernelExC")
def _launch_configured(runtime: Runtime, configuration: int, function: int, arguments: int) -> None:
    *shape, shared, _stream, attributes, count = runtime.host.load(configuration, "<QIQIQQQI")
    cooperative = False
    for index in range(count):
        name, *values = runtime.host.load(attributes + index * _ATTRIBUTE_BYTES, "<I4x3I")
        if name == _COOPERATIVE:
            cooperative = bool(values[0])
        elif name == _CLUSTER_SHAPE:
            if values != [1, 1, 1]:
                raise UnsupportedError("thread block clusters are not supported")
        elif name not in _HINTS:
            raise UnsupportedError(f"cudaLaunchKernelEx with attribute {name} is not supported")
    _run(runtime, function, (*shape, arguments, shared), cooperative)


def _run(runtime: Runtime, function: int, words: tuple[int, ...], cooperative: bool) -> None:
    """`words` are cudaLaunchKernel's, after the function."""
    grid, grid_z, block, block_z, arguments, dynamic_shared_bytes, *_ = words
    kernel = runtime.kernels.get(function)
    if kernel is None:
        raise LaunchError(f"the program launched {function:#x}, which is not one of its kernels")
    module = kernel.module(runtime.device)
    program = module.program(kernel.name)
    params = bytearray(program.kernel.param_bytes)
    pointers = runtime.host.load(arguments, f"<{len(program.kernel.params)}Q")
    for param, pointer in zip(program.kernel.params, pointers, strict=True):
        runtime.host.read_into(pointer, memoryview(params)[param.offset :][: param.size])
    map_pointers(runtime, params)
    for name, reference in kernel.textures.items():
        symbol = module.symbols[name]
        runtime.mirrors.upload(Mirror(reference, symbol.address, symbol.size))
    launch = Launch(
        program,
        _dim3(grid, grid_z),
        _dim3(block, block_z),
        bytes(params),
        kernel.registers(runtime.toolkit),
        dynamic_shared_bytes,
    )
    if cooperative:
        _check_resident(runtime, launch)
    with runtime.mirrors.on_device():
        runtime.device.launch(launch)
    runtime.tick()


def _dim3(xy: int, z: int) -> tuple[int, int, int]:
    return xy % 2**32, xy >> 32, z % 2**32


def _check_resident(runtime: Runtime, launch: Launch) -> None:
    gpu = runtime.device.gpu
    launch.check(gpu)
    resident = launch.blocks_per_sm(gpu) * gpu.sm.count
    if launch.blocks > resident:
        raise LaunchError(
            f"cannot launch kernel {launch.program.kernel.name} cooperatively: it has "
            f"{launch.blocks:,} blocks, and {gpu.name} holds {resident:,} at once"
        )
