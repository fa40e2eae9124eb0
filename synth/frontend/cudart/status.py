"""The last error, and the text of each."""

from synth.frontend.cudart.calls import CInt, serves
from synth.frontend.cudart.runtime import Runtime, Status

_UNRECOGNIZED = "unrecognized error code"
_TEXTS: dict[int, str] = {
    Status.cudaSuccess: "no error",
    Status.cudaErrorInvalidValue: "invalid argument",
    Status.cudaErrorMemoryAllocation: "out of memory",
    Status.cudaErrorInitializationError: "initialization error",
    Status.cudaErrorInvalidConfiguration: "invalid configuration argument",
    Status.cudaErrorInvalidSymbol: "invalid device symbol",
    Status.cudaErrorInvalidMemcpyDirection: "invalid copy direction for memcpy",
    Status.cudaErrorInvalidDeviceFunction: "invalid device function",
    Status.cudaErrorNoDevice: "no CUDA-capable device is detected",
    Status.cudaErrorInvalidDevice: "invalid device ordinal",
    Status.cudaErrorUnsupportedLimit: "limit is not supported on this architecture",
    Status.cudaErrorInvalidResourceHandle: "invalid resource handle",
    Status.cudaErrorNotReady: "device not ready",
    Status.cudaErrorIllegalAddress: "an illegal memory access was encountered",
    Status.cudaErrorLaunchFailure: "unspecified launch failure",
    Status.cudaErrorNotSupported: "operation not supported",
    Status.cudaErrorUnknown: "unknown error",
}


@serves("cudaPeekAtLastError")
def _peek(runtime: Runtime) -> int:
    return runtime.thread.last_error


@serves("cudaGetLastError")
def _take(runtime: Runtime) -> int:
    status, runtime.thread.last_error = runtime.thread.last_error, Status.cudaSuccess
    return status


@serves("cudaGetErrorString")
def _text(runtime: Runtime, status: CInt) -> int:
    return _host_string(runtime, _TEXTS.get(status, _UNRECOGNIZED))


@serves("cudaGetErrorName")
def _name(runtime: Runtime, status: CInt) -> int:
    return _host_string(runtime, Status(status).name if status in Status else _UNRECOGNIZED)


def _host_string(runtime: Runtime, text: str) -> int:
    if text not in runtime.strings:
        data = text.encode() + b"\0"
        runtime.strings[text] = runtime.host.allocate(len(data), alignment=16)
        runtime.host.write(runtime.strings[text], data)
    return runtime.strings[text]
