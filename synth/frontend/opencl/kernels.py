"""Creating kernels, setting their arguments and launching them."""

from synth.frontend.clang import Argument, DeviceKernel, NdRange, Space
from synth.frontend.opencl.calls import (
    Answers,
    CInt,
    answers,
    counts_references,
    creates,
    serves,
    text,
    uint,
    ulongs,
)
from synth.frontend.opencl.objects import Buffer, Kernel, Program, Queue
from synth.frontend.opencl.programs import executable_of
from synth.frontend.opencl.queues import Order, enqueue
from synth.frontend.opencl.runtime import Runtime
from synth.frontend.opencl.status import Failure, Status
from synth.gpus.machine import WARP_SIZE

_NDRANGE, _TASK = 0x11F0, 0x11F1
_SPACES = {Space.GLOBAL: 0x119B, Space.LOCAL: 0x119C, Space.CONSTANT: 0x119D, Space.PRIVATE: 0x119E}
_ACCESSES = {"read_only": 0x11A0, "write_only": 0x11A1, "read_write": 0x11A2, "none": 0x11A3}
_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4}

counts_references("Kernel", Kernel)


def _new_kernel(runtime: Runtime, program: Program, name: str) -> Kernel:
    executable = executable_of(program)
    if name not in executable.signatures:
        known = ", ".join(executable.signatures) or "none"
        raise Failure(Status.INVALID_KERNEL_NAME, f"the program's kernels are {known}, not {name}")
    return runtime.add(Kernel(program, executable, executable.signatures[name]), program)


@creates("clCreateKernel")
def _create(runtime: Runtime, program: Program, name: int) -> Kernel:
    return _new_kernel(runtime, program, runtime.host.string(name))


@serves("clCreateKernelsInProgram")
def _create_all(runtime: Runtime, program: Program, room: CInt, result: int, count: int) -> None:
    names = executable_of(program).signatures
    if result:
        if room < len(names):
            raise Failure(Status.INVALID_VALUE, f"the program has {len(names)} kernels")
        handles = [_new_kernel(runtime, program, name).handle for name in names]
        runtime.host.write(result, ulongs(*handles))
    runtime.give(count, "<I", len(names))


def _argument(kernel: Kernel, index: int) -> Argument:
    name, arguments = kernel.signature.name, kernel.signature.arguments
    if index >= len(arguments):
        raise Failure(Status.INVALID_ARG_INDEX, f"{name} has no argument {index}")
    return arguments[index]


@serves("clSetKernelArg")
def _set_argument(runtime: Runtime, kernel: Kernel, index: CInt, size: int, pointer: int) -> None:
    space = _argument(kernel, index).space
    wanted = kernel.executable.param_sizes[kernel.signature.name][index]
    try:
        kernel.values[index] = _value(runtime, space, wanted, size, pointer)
    except Failure as failure:
        kernel.refused[index] = str(failure)
        raise


def _value(runtime: Runtime, space: Space, wanted: int, size: int, pointer: int) -> bytes | Buffer:
    if space == Space.LOCAL:
        if pointer:
            raise Failure(Status.INVALID_ARG_VALUE, "a __local argument takes no value")
        if not size:
            raise Failure(Status.INVALID_ARG_SIZE, "its size is 0")
        return ulongs(size)
    if size != wanted:
        raise Failure(Status.INVALID_ARG_SIZE, f"it has {wanted} bytes, not {size}")
    if space == Space.PRIVATE:
        if not pointer:
            raise Failure(Status.INVALID_ARG_VALUE, "it was given no value")
        return runtime.host.read(pointer, size)
    (handle,) = runtime.words(pointer, 1) if pointer else (0,)
    return runtime.get(handle, Buffer) if handle else ulongs(0)


def _loaded(runtime: Runtime, kernel: Kernel) -> DeviceKernel:
    return runtime.loader.load(kernel.executable, kernel.signature.name)


def _values(kernel: Kernel) -> list[bytes]:
    values = []
    for index, argument in enumerate(kernel.signature.arguments):
        value = kernel.values.get(index)
        what = f"argument {index} ({argument.name}) of {kernel.signature.name}"
        if value is None:
            why = (
                f"; clSetKernelArg gave {kernel.refused[index]}" if index in kernel.refused else ""
            )
            raise Failure(Status.INVALID_KERNEL_ARGS, f"{what} is not set{why}")
        if isinstance(value, Buffer) and not value.references:
            raise Failure(Status.INVALID_MEM_OBJECT, f"{what} is a buffer that was released")
        values.append(ulongs(value.address) if isinstance(value, Buffer) else value)
    return values


def _enqueue(
    runtime: Runtime, order: Order, command: int, kernel: Kernel, ndrange: NdRange
) -> None:
    loaded, values = _loaded(runtime, kernel), _values(kernel)
    buffers = [each for each in kernel.values.values() if isinstance(each, Buffer)]

    def work() -> None:
        # An empty range does nothing, as it has done since OpenCL 2.1.
        if all(ndrange.size):
            loaded.launch(values, ndrange)

    enqueue(runtime, order, command, work, buffers)


@serves("clEnqueueNDRangeKernel")
def _launch(
    runtime: Runtime,
    queue: Queue,
    kernel: Kernel,
    dimensions: CInt,
    offset: int,
    size: int,
    group: int,
    count: CInt,
    waits: int,
    event: int,
) -> None:
    if not 1 <= dimensions <= 3:
        raise Failure(Status.INVALID_WORK_DIMENSION, f"the range has {dimensions} dimensions")
    if not size:
        raise Failure(Status.INVALID_GLOBAL_WORK_SIZE, "it was given no global size")
    shape = (runtime.words(each, dimensions if each else 0) for each in (size, group, offset))
    _enqueue(runtime, Order(queue, count, waits, event), _NDRANGE, kernel, NdRange(*shape))


@serves("clEnqueueTask")
def _launch_one(
    runtime: Runtime, queue: Queue, kernel: Kernel, count: CInt, waits: int, event: int
) -> None:
    _enqueue(runtime, Order(queue, count, waits, event), _TASK, kernel, NdRange((1,), (1,)))


@answers("clGetKernelInfo")
def _info(_runtime: Runtime, kernel: Kernel) -> Answers:
    required = ",".join(map(str, kernel.signature.required_block or ()))
    return {
        0x1190: text(kernel.signature.name),  # FUNCTION_NAME
        0x1191: uint(len(kernel.signature.arguments)),  # NUM_ARGS
        0x1192: uint(kernel.references),  # REFERENCE_COUNT
        0x1193: ulongs(kernel.program.context.handle),  # CONTEXT
        0x1194: ulongs(kernel.program.handle),  # PROGRAM
        0x1195: text(required and f"reqd_work_group_size({required})"),  # ATTRIBUTES
    }


@answers("clGetKernelArgInfo")
def _argument_info(_runtime: Runtime, kernel: Kernel, index: CInt) -> Answers:
    argument = _argument(kernel, index)
    return {
        0x1196: uint(_SPACES[argument.space]),  # ADDRESS_QUALIFIER
        0x1197: uint(_ACCESSES[argument.access]),  # ACCESS_QUALIFIER
        0x1198: text(argument.type),  # TYPE_NAME
        0x1199: ulongs(sum(_QUALIFIERS.get(each, 0) for each in argument.qualifiers)),
        0x119A: text(argument.name),  # NAME
    }


@answers("clGetKernelWorkGroupInfo")
def _group_info(runtime: Runtime, kernel: Kernel, _device: int) -> Answers:
    def local_bytes(_result: int) -> bytes:
        loaded, values = _loaded(runtime, kernel), kernel.values
        sizes = (values.get(index) for index in range(len(kernel.signature.arguments)))
        _, dynamic = loaded.placed([each if isinstance(each, bytes) else b"" for each in sizes])
        return ulongs(loaded.program.kernel.shared_bytes + dynamic)

    return {
        0x11B0: lambda _: ulongs(_loaded(runtime, kernel).max_group_items),  # WORK_GROUP_SIZE
        0x11B1: ulongs(*kernel.signature.required_block or (0, 0, 0)),  # COMPILE_WORK_GROUP_SIZE
        0x11B2: local_bytes,  # LOCAL_MEM_SIZE
        0x11B3: ulongs(WARP_SIZE),  # PREFERRED_WORK_GROUP_SIZE_MULTIPLE
        0x11B4: lambda _: ulongs(_loaded(runtime, kernel).program.kernel.local_bytes),
    }
