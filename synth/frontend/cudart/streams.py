"""Streams and events. Work is done in the order of its calls, which every stream allows."""

from synth.frontend.cudart.calls import CInt, Failure, accept, serves
from synth.frontend.cudart.runtime import Runtime, Status

accept("cudaStreamSynchronize", "cudaStreamQuery", "cudaStreamWaitEvent", "cudaStreamSetAttribute")
accept("cudaEventSynchronize", "cudaEventQuery", "cudaThreadExchangeStreamCaptureMode")


@serves("cudaStreamCreate")
def _create_stream(runtime: Runtime, result: int) -> None:
    _create_flagged_stream(runtime, result, 0)


# There is one level of priority, to which CUDA clamps any other.
@serves("cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def _create_flagged_stream(runtime: Runtime, result: int, flags: CInt) -> None:
    stream = runtime.new_handle()
    runtime.streams[stream] = flags
    runtime.host.store(result, "<Q", stream)


@serves("cudaStreamDestroy")
def _destroy_stream(runtime: Runtime, stream: int) -> None:
    if runtime.streams.pop(stream, None) is None:
        raise Failure(Status.cudaErrorInvalidResourceHandle)


@serves("cudaStreamGetFlags")
def _stream_flags(runtime: Runtime, stream: int, result: int) -> None:
    runtime.host.store(result, "<I", runtime.streams.get(stream, 0))


@serves(
    "cudaStreamGetPriority",
    "cudaStreamGetDevice",
    "cudaStreamIsCapturing",
    "cudaStreamGetCaptureInfo",
)
def _answer_zero(runtime: Runtime, _stream: int, result: int) -> None:
    runtime.host.store(result, "<i", 0)


@serves("cudaStreamGetId")
def _stream_id(runtime: Runtime, stream: int, result: int) -> None:
    runtime.host.store(result, "<Q", stream)


@serves("cudaDeviceGetStreamPriorityRange")
def _priority_range(runtime: Runtime, least: int, greatest: int) -> None:
    for result in filter(None, (least, greatest)):
        runtime.host.store(result, "<i", 0)


@serves("cudaStreamAddCallback")
def _run_callback(runtime: Runtime, stream: int, function: int, data: int) -> None:
    runtime.host.run(function, stream, Status.cudaSuccess, data)


@serves("cudaLaunchHostFunc")
def _run_host_function(runtime: Runtime, _stream: int, function: int, data: int) -> None:
    runtime.host.run(function, data)


@serves("cudaEventCreate", "cudaEventCreateWithFlags")
def _create_event(runtime: Runtime, result: int) -> None:
    event = runtime.new_handle()
    runtime.events[event] = None
    runtime.host.store(result, "<Q", event)


@serves("cudaEventDestroy")
def _destroy_event(runtime: Runtime, event: int) -> None:
    _check_event(runtime, event)
    del runtime.events[event]


@serves("cudaEventRecord", "cudaEventRecordWithFlags")
def _record_event(runtime: Runtime, event: int) -> None:
    _check_event(runtime, event)
    # Programs divide by the time between two events.
    runtime.clock_us += 1
    runtime.events[event] = runtime.clock_us


@serves("cudaEventElapsedTime")
def _elapsed_ms(runtime: Runtime, result: int, start: int, end: int) -> None:
    start_us, end_us = runtime.events.get(start), runtime.events.get(end)
    if start_us is None or end_us is None:
        raise Failure(Status.cudaErrorInvalidResourceHandle)
    runtime.host.store(result, "<f", (end_us - start_us) / 1000)


def _check_event(runtime: Runtime, event: int) -> None:
    if event not in runtime.events:
        raise Failure(Status.cudaErrorInvalidResourceHandle)
