"""Creating and building programs. A program's binary is LLVM's text."""

import contextlib
from collections.abc import Iterator

from synth.errors import CompileError
from synth.frontend.clang import BuildOptions, Executable, compile_source, link_units
from synth.frontend.clang.stages import TRIPLE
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
from synth.frontend.opencl.objects import Context, Device, Program
from synth.frontend.opencl.runtime import Runtime
from synth.frontend.opencl.status import Failure, Status

_SOURCE_NAME = "program.cl"
_BUILT, _FAILED = 0, -2
_COMPILED_OBJECT, _LIBRARY, _EXECUTABLE = 1, 2, 4

counts_references("Program", Program)


@creates("clCreateProgramWithSource")
def _from_source(
    runtime: Runtime, context: Context, count: CInt, strings: int, lengths: int
) -> Program:
    if not count or not strings or not all(pointers := runtime.words(strings, count)):
        raise Failure(Status.INVALID_VALUE, "it was given no source")
    sizes = runtime.words(lengths, count) if lengths else (0,) * count
    parts = (
        # A length often takes in the zero at the end, and whatever follows it.
        runtime.host.read(pointer, size).partition(b"\0")[0]
        if size
        else runtime.host.string(pointer).encode(errors="surrogateescape")
        for pointer, size in zip(pointers, sizes, strict=True)
    )
    return runtime.add(Program(context, b"".join(parts)), context)


@creates("clCreateProgramWithBinary")
def _from_binary(
    runtime: Runtime,
    context: Context,
    count: CInt,
    devices: int,
    lengths: int,
    binaries: int,
    statuses: int,
) -> Program:
    if not (count and devices and lengths and binaries):
        raise Failure(Status.INVALID_VALUE, "it was given no binary")
    runtime.listed(count, devices, Device)
    (pointer,), (size,) = runtime.words(binaries, 1), runtime.words(lengths, 1)
    binary = runtime.host.read(pointer, size).rstrip(b"\0").decode(errors="replace")
    is_ours = f'target triple = "{TRIPLE}"' in binary
    runtime.give(statuses, "<i", 0 if is_ours else Status.INVALID_BINARY)
    if not is_ours:
        raise Failure(Status.INVALID_BINARY, "it is another device's; build it from its source")
    return runtime.add(Program(context, binary=binary), context)


@contextlib.contextmanager
def _building(
    runtime: Runtime, program: Program, options: int, bad_options: Status, bad_code: Status
) -> Iterator[BuildOptions]:
    program.options = runtime.host.string(options) if options else ""
    program.build_status, program.executable, status = _FAILED, None, bad_options
    try:
        parsed = BuildOptions.parse(program.options)
        status = bad_code
        yield parsed
    except CompileError as error:
        program.log = str(error)
        raise Failure(status, program.log) from None
    program.build_status = _BUILT


@contextlib.contextmanager
def _notifying(runtime: Runtime, program: Program, function: int, data: int) -> Iterator[None]:
    try:
        yield
    except Failure:
        runtime.call_back(function, program.handle, data)
        raise
    runtime.call_back(function, program.handle, data)


def _compile(
    runtime: Runtime, program: Program, options: BuildOptions, headers: dict[str, bytes]
) -> None:
    if program.source is not None:
        program.binary, program.log = compile_source(
            runtime.clang, program.source, _SOURCE_NAME, options, runtime.host.folder, headers
        )


@serves("clBuildProgram")
def _build(
    runtime: Runtime,
    program: Program,
    _count: CInt,
    _devices: int,
    options: int,
    notify: int,
    data: int,
) -> None:
    statuses = Status.INVALID_BUILD_OPTIONS, Status.BUILD_PROGRAM_FAILURE
    with (
        _notifying(runtime, program, notify, data),
        _building(runtime, program, options, *statuses) as parsed,
    ):
        _compile(runtime, program, parsed, {})
        program.executable = Executable(runtime.clang, program.binary, parsed.max_registers)


@serves("clCompileProgram")
def _compile_unit(
    runtime: Runtime,
    program: Program,
    _count: CInt,
    _devices: int,
    options: int,
    header_count: CInt,
    sources: int,
    names: int,
    notify: int,
    data: int,
) -> None:
    if program.source is None:
        raise Failure(Status.INVALID_OPERATION, "the program has no source")
    listed = runtime.words(names, header_count), runtime.listed(header_count, sources, Program)
    headers = {runtime.host.string(n): each.source or b"" for n, each in zip(*listed, strict=True)}
    statuses = Status.INVALID_COMPILER_OPTIONS, Status.COMPILE_PROGRAM_FAILURE
    with (
        _notifying(runtime, program, notify, data),
        _building(runtime, program, options, *statuses) as parsed,
    ):
        _compile(runtime, program, parsed, headers)


@creates("clLinkProgram")
def _link(
    runtime: Runtime,
    context: Context,
    _count: CInt,
    _devices: int,
    options: int,
    unit_count: CInt,
    array: int,
    notify: int,
    data: int,
) -> Program:
    units = [each.binary for each in runtime.listed(unit_count, array, Program)]
    if not units or not all(units):
        raise Failure(Status.INVALID_OPERATION, "it needs programs that were compiled")
    program = runtime.add(Program(context), context)
    statuses = Status.INVALID_LINKER_OPTIONS, Status.LINK_PROGRAM_FAILURE
    with (
        _notifying(runtime, program, notify, data),
        _building(runtime, program, options, *statuses) as parsed,
    ):
        program.binary = link_units(runtime.clang, units)
        program.is_library = "-create-library" in program.options
        if not program.is_library:
            program.executable = Executable(runtime.clang, program.binary, parsed.max_registers)
    return program


def executable_of(program: Program) -> Executable:
    if program.executable is None:
        raise Failure(Status.INVALID_PROGRAM_EXECUTABLE, "the program was not built")
    return program.executable


@answers("clGetProgramInfo")
def _info(runtime: Runtime, program: Program) -> Answers:
    def give_binary(array: int) -> bytes:
        """The answer is the program's own list of where to put each device's."""
        (pointer,) = runtime.words(array, 1) if array else (0,)
        if pointer:
            runtime.host.write(pointer, program.binary.encode())
        return ulongs(pointer)

    return {
        0x1160: uint(program.references),  # REFERENCE_COUNT
        0x1161: ulongs(program.context.handle),  # CONTEXT
        0x1162: uint(1),  # NUM_DEVICES
        0x1163: ulongs(runtime.gpu.handle),  # DEVICES
        0x1164: (program.source or b"") + b"\0",  # SOURCE
        0x1165: ulongs(len(program.binary.encode())),  # BINARY_SIZES
        0x1166: give_binary,  # BINARIES
        0x1167: lambda _: ulongs(len(executable_of(program).signatures)),  # NUM_KERNELS
        0x1168: lambda _: text(";".join(executable_of(program).signatures)),  # KERNEL_NAMES
    }


@answers("clGetProgramBuildInfo")
def _build_info(_runtime: Runtime, program: Program, _device: int) -> Answers:
    unlinked = _LIBRARY if program.is_library else _COMPILED_OBJECT if program.binary else 0
    return {
        0x1181: uint(program.build_status),  # BUILD_STATUS
        0x1182: text(program.options),  # BUILD_OPTIONS
        0x1183: text(program.log),  # BUILD_LOG
        0x1184: uint(_EXECUTABLE if program.executable else unlinked),  # BINARY_TYPE
    }
