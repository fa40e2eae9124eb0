"""The table from a function's name to what serves it."""

import inspect
import struct
from collections.abc import Callable, Mapping
from typing import Any

from synth.errors import AddressError, LaunchError, UnsupportedError
from synth.frontend.channel import Call
from synth.frontend.opencl.objects import Object
from synth.frontend.opencl.runtime import Runtime
from synth.frontend.opencl.status import Failure, Status

type CInt = int
"""A 32-bit argument. The upper half of its word holds rubbish."""

type Answers = Mapping[int, bytes | Callable[[int], bytes]]
"""By key. A function is given where the answer goes, and is called only if its key is asked for."""

type _Entry = Callable[[Runtime, str, tuple[int, ...]], int]

_ENTRIES: dict[str, _Entry] = {}

_BUILD_FAILED = "PROGRAM_FAILURE"
_UNSUPPORTED = {
    "images and samplers are not supported": """
        CreateImage CreateImage2D CreateImage3D CreateImageWithProperties GetImageInfo
        EnqueueReadImage EnqueueWriteImage EnqueueCopyImage EnqueueFillImage EnqueueMapImage
        EnqueueCopyImageToBuffer EnqueueCopyBufferToImage CreateSampler
        CreateSamplerWithProperties RetainSampler ReleaseSampler GetSamplerInfo""",
    "sharing with OpenGL is not supported": """
        CreateFromGLBuffer CreateFromGLRenderbuffer CreateFromGLTexture CreateFromGLTexture2D
        CreateFromGLTexture3D GetGLObjectInfo GetGLTextureInfo GetGLContextInfoKHR
        EnqueueAcquireGLObjects EnqueueReleaseGLObjects""",
    "the device has no native or built-in kernels": """
        EnqueueNativeKernel CreateProgramWithBuiltInKernels""",
    "it is from OpenCL 2.0 or later, and the device has OpenCL 1.2": """
        SVMAlloc SVMFree EnqueueSVMFree EnqueueSVMMap EnqueueSVMUnmap EnqueueSVMMemFill
        EnqueueSVMMemcpy EnqueueSVMMigrateMem SetKernelArgSVMPointer SetKernelExecInfo CreatePipe
        GetPipeInfo CreateProgramWithIL CreateBufferWithProperties CloneKernel GetHostTimer
        GetDeviceAndHostTimer GetKernelSubGroupInfo SetDefaultDeviceCommandQueue
        SetContextDestructorCallback SetProgramReleaseCallback SetProgramSpecializationConstant""",
}
_REFUSALS = {f"cl{name}": why for why, names in _UNSUPPORTED.items() for name in names.split()}


def functions() -> frozenset[str]:
    """Those that we serve, and those that a program may link but not call."""
    return frozenset({*_ENTRIES, *_REFUSALS})


def serve(runtime: Runtime, call: Call) -> int:
    if why := _REFUSALS.get(call.name):
        raise UnsupportedError(f"the program called {call.name}: {why}")
    try:
        return _ENTRIES[call.name](runtime, call.name, call.words) % 2**64
    except AddressError as error:
        raise AddressError(f"{call.name}: {error}") from None


class _Bound:
    """A handler, which takes the runtime and its arguments: words, or the objects they name."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        _, *parameters = inspect.signature(handler).parameters.values()
        self._handler, self._kinds = handler, [each.annotation for each in parameters]
        self.count = len(parameters)

    def __call__(self, runtime: Runtime, words: tuple[int, ...]) -> Any:
        def argument(word: int, kind: Any) -> object:
            if isinstance(kind, type) and issubclass(kind, Object):
                return runtime.get(word, kind)
            return word % 2**32 if kind is CInt else word

        return self._handler(runtime, *map(argument, words, self._kinds, strict=False))


def _registering[F: Callable[..., Any]](
    names: tuple[str, ...],
    run: Callable[[_Bound, Runtime, tuple[int, ...]], int],
    fail: Callable[[_Bound, Runtime, tuple[int, ...], Status], int] | None = None,
) -> Callable[[F], F]:
    def register(handler: F) -> F:
        bound = _Bound(handler)

        def entry(runtime: Runtime, name: str, words: tuple[int, ...]) -> int:
            try:
                return run(bound, runtime, words)
            except Failure as failure:
                _note(runtime, name, failure)
                return fail(bound, runtime, words, failure.status) if fail else failure.status

        _ENTRIES.update(dict.fromkeys(names, entry))
        return handler

    return register


def _note(runtime: Runtime, name: str, failure: Failure) -> None:
    """Many programs ignore a command that failed, and would be profiled without it."""
    if name in ("clEnqueueNDRangeKernel", "clEnqueueTask"):
        earlier = f"\nBefore that, {runtime.last_failure}" if runtime.last_failure else ""
        raise LaunchError(f"{name} failed with {failure}{earlier}")
    if name.startswith("clEnqueue"):
        raise AddressError(str(failure))
    # What follows from a failed build says less than its log does.
    if _BUILD_FAILED in failure.status.name or _BUILD_FAILED not in (runtime.last_failure or ""):
        runtime.last_failure = f"{name} returned {failure}"


def serves[F: Callable[..., None]](*names: str) -> Callable[[F], F]:
    """Registers the handler of a call that returns a status."""
    return _registering(names, lambda bound, runtime, words: bound(runtime, words) or 0)


def creates[F: Callable[..., Object | int]](*names: str) -> Callable[[F], F]:
    """For a call that returns what it makes. The handler takes all but its last argument."""

    def run(bound: _Bound, runtime: Runtime, words: tuple[int, ...]) -> int:
        made: Object | int = bound(runtime, words)
        runtime.give(words[bound.count], "<i", 0)
        return made.handle if isinstance(made, Object) else made

    def fail(bound: _Bound, runtime: Runtime, words: tuple[int, ...], status: Status) -> int:
        runtime.give(words[bound.count], "<i", status)
        return 0

    return _registering(names, run, fail)


def answers[F: Callable[..., Answers]](*names: str) -> Callable[[F], F]:
    """For a query. The handler takes the arguments before the key, and gives each key's answer."""

    def run(bound: _Bound, runtime: Runtime, words: tuple[int, ...]) -> int:
        key, room, result, size_result = words[bound.count :][:4]
        answer = bound(runtime, words).get(key % 2**32)
        if answer is None:
            raise Failure(Status.INVALID_VALUE, f"{key % 2**32:#x} is no query of OpenCL 1.2")
        data = answer(result) if callable(answer) else answer
        if result and room < len(data):
            raise Failure(Status.INVALID_VALUE, f"the answer has {len(data)} bytes, not {room}")
        if result:
            runtime.host.write(result, data)
        runtime.give(size_result, "<Q", len(data))
        return 0

    return _registering(names, run)


def accept(*names: str) -> None:
    """Registers calls that have nothing to do, and return zero."""
    _ENTRIES.update(dict.fromkeys(names, lambda _runtime, _name, _words: 0))


def counts_references(noun: str, kind: type[Object]) -> None:
    def retain(runtime: Runtime, handle: int) -> None:
        runtime.get(handle, kind).references += 1

    def release(runtime: Runtime, handle: int) -> None:
        runtime.release(runtime.get(handle, kind))

    serves(f"clRetain{noun}")(retain)
    serves(f"clRelease{noun}")(release)


def uint(value: int) -> bytes:
    return struct.pack("<I", value % 2**32)


def ulongs(*values: int) -> bytes:
    """Also sizes, handles and bit fields."""
    return struct.pack(f"<{len(values)}Q", *values)


def text(value: str) -> bytes:
    return value.encode(errors="surrogateescape") + b"\0"
