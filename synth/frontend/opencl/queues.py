"""Queues and events. A command runs when it is enqueued, unless a user event holds it back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from synth.errors import UnsupportedError
from synth.frontend.opencl.calls import (
    Answers,
    CInt,
    answers,
    counts_references,
    creates,
    serves,
    uint,
    ulongs,
)
from synth.frontend.opencl.objects import (
    COMPLETE,
    SUBMITTED,
    Context,
    Device,
    Event,
    Object,
    Queue,
)
from synth.frontend.opencl.platform import properties
from synth.frontend.opencl.runtime import Command, Runtime
from synth.frontend.opencl.status import Failure, Status

_OUT_OF_ORDER, _PROFILING = 1, 2
_QUEUE_PROPERTIES = 0x1093
_MARKER, _USER, _BARRIER, _MIGRATE = 0x11FE, 0x1204, 0x1205, 0x1206
_COMMAND_NS = 1_000_000
"""Nominal, so that timed runs are repeatable."""

counts_references("CommandQueue", Queue)
counts_references("Event", Event)


class Order(NamedTuple):
    """The arguments that every command has."""

    queue: Queue
    wait_count: int
    wait_list: int
    event_result: int
    blocking: int = False


def enqueue(
    runtime: Runtime,
    order: Order,
    command: int,
    work: Callable[[], object] | None = None,
    needs: Sequence[Object] = (),
) -> None:
    queue = order.queue
    waits = runtime.listed(order.wait_count if order.wait_list else 0, order.wait_list, Event)
    waits_for_all = not queue.properties & _OUT_OF_ORDER or (work is None and not waits)
    earlier = (each.event for each in runtime.pending if each.event.queue is queue)
    waits += (each for each in earlier if waits_for_all or each.command == _BARRIER)
    event = runtime.add(Event(queue.context, queue, command), queue)
    for each in (*needs, *([event] if order.event_result else [])):
        each.references += 1
    runtime.give(order.event_result, "<Q", event.handle)
    runtime.pending.append(Command(event, waits, work, [*needs, event]))
    _run_what_is_ready(runtime)
    if order.blocking:
        _wait([event])


def _run_what_is_ready(runtime: Runtime) -> None:
    def is_ready(command: Command) -> bool:
        return all(each.status <= COMPLETE for each in command.waits)

    while command := next(filter(is_ready, runtime.pending), None):
        runtime.pending.remove(command)
        event, failed = command.event, any(each.status < COMPLETE for each in command.waits)
        event.start_ns = runtime.clock_ns
        if command.work and not failed:
            command.work()
        # Programs divide by the time between two markers.
        event.end_ns = runtime.clock_ns = event.start_ns + (_COMMAND_NS if command.work else 1000)
        _settle(event, Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST if failed else COMPLETE)
        for each in command.needs:
            runtime.release(each)


def _settle(event: Event, status: int) -> None:
    event.status = status
    while event.callbacks:
        event.callbacks.pop(0)()


def _wait(events: Sequence[Event]) -> None:
    if any(each.status > COMPLETE for each in events):
        raise UnsupportedError(
            "the program waits for a user event that is not yet set. Calls are served one at a "
            "time, so no other thread could set it"
        )
    if any(each.status < COMPLETE for each in events):
        raise Failure(Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)


@creates("clCreateCommandQueue")
def _create_queue(runtime: Runtime, context: Context, _device: Device, flags: int) -> Queue:
    return runtime.add(Queue(context, flags), context)


# From OpenCL 2.0, but today's headers steer every new program to it.
@creates("clCreateCommandQueueWithProperties")
def _create_listed_queue(runtime: Runtime, context: Context, device: Device, array: int) -> Queue:
    listed = properties(runtime, array)
    flags = dict(zip(listed[::2], listed[1::2], strict=False)).get(_QUEUE_PROPERTIES, 0)
    return _create_queue(runtime, context, device, flags)


@serves("clSetCommandQueueProperty")
def _set_property(runtime: Runtime, queue: Queue, flags: int, enable: CInt, old: int) -> None:
    runtime.give(old, "<Q", queue.properties)
    queue.properties = queue.properties | flags if enable else queue.properties & ~flags


@answers("clGetCommandQueueInfo")
def _queue_info(runtime: Runtime, queue: Queue) -> Answers:
    return {
        0x1090: ulongs(queue.context.handle),  # CONTEXT
        0x1091: ulongs(runtime.gpu.handle),  # DEVICE
        0x1092: uint(queue.references),  # REFERENCE_COUNT
        0x1093: ulongs(queue.properties),  # PROPERTIES
    }


@serves("clFlush")
def _flush(_runtime: Runtime, _queue: Queue) -> None:
    pass


@serves("clFinish")
def _finish(runtime: Runtime, queue: Queue) -> None:
    _wait([each.event for each in runtime.pending if each.event.queue is queue])


@serves("clWaitForEvents")
def _wait_for_events(runtime: Runtime, count: CInt, array: int) -> None:
    if not count or not array:
        raise Failure(Status.INVALID_VALUE, "it was given no event")
    _wait(runtime.listed(count, array, Event))


@serves("clEnqueueMarkerWithWaitList")
def _marker(runtime: Runtime, queue: Queue, count: CInt, waits: int, event: int) -> None:
    enqueue(runtime, Order(queue, count, waits, event), _MARKER)


@serves("clEnqueueMarker")
def _plain_marker(runtime: Runtime, queue: Queue, event: int) -> None:
    _marker(runtime, queue, 0, 0, event)


@serves("clEnqueueBarrierWithWaitList")
def _barrier(runtime: Runtime, queue: Queue, count: CInt, waits: int, event: int) -> None:
    enqueue(runtime, Order(queue, count, waits, event), _BARRIER)


@serves("clEnqueueBarrier")
def _plain_barrier(runtime: Runtime, queue: Queue) -> None:
    _barrier(runtime, queue, 0, 0, 0)


@serves("clEnqueueWaitForEvents")
def _listed_barrier(runtime: Runtime, queue: Queue, count: CInt, waits: int) -> None:
    _barrier(runtime, queue, count, waits, 0)


@serves("clEnqueueMigrateMemObjects")
def _migrate(
    runtime: Runtime,
    queue: Queue,
    _buffer_count: CInt,
    _buffers: int,
    _flags: int,
    count: CInt,
    waits: int,
    event: int,
) -> None:
    enqueue(runtime, Order(queue, count, waits, event), _MIGRATE)


@creates("clCreateUserEvent")
def _create_user_event(runtime: Runtime, context: Context) -> Event:
    return runtime.add(Event(context, None, _USER, SUBMITTED), context)


@serves("clSetUserEventStatus")
def _set_user_event(runtime: Runtime, event: Event, status: CInt) -> None:
    if event.queue:
        raise Failure(Status.INVALID_EVENT, "it is not a user event")
    if 0 < status < 2**31:
        raise Failure(Status.INVALID_VALUE, "the status must be CL_COMPLETE or negative")
    if event.status <= COMPLETE:
        raise Failure(Status.INVALID_OPERATION, "its status was set before")
    _settle(event, status - 2**32 if status else COMPLETE)
    _run_what_is_ready(runtime)


@serves("clSetEventCallback")
def _set_callback(runtime: Runtime, event: Event, awaited: CInt, function: int, data: int) -> None:
    def notify() -> None:
        status = event.status if event.status < COMPLETE else awaited
        runtime.call_back(function, event.handle, status, data)

    if not function or awaited > SUBMITTED:
        raise Failure(Status.INVALID_VALUE)
    if event.status <= awaited:
        notify()
    else:
        event.callbacks.append(notify)


@answers("clGetEventInfo")
def _event_info(_runtime: Runtime, event: Event) -> Answers:
    return {
        0x11D0: ulongs(event.queue.handle if event.queue else 0),  # COMMAND_QUEUE
        0x11D1: uint(event.command),  # COMMAND_TYPE
        0x11D2: uint(event.references),  # REFERENCE_COUNT
        0x11D3: uint(event.status),  # COMMAND_EXECUTION_STATUS
        0x11D4: ulongs(event.context.handle),  # CONTEXT
    }


@answers("clGetEventProfilingInfo")
def _times(_runtime: Runtime, event: Event) -> Answers:
    if not (event.queue and event.queue.properties & _PROFILING and event.status == COMPLETE):
        raise Failure(Status.PROFILING_INFO_NOT_AVAILABLE)
    return {
        **dict.fromkeys((0x1280, 0x1281, 0x1282), ulongs(event.start_ns)),  # QUEUED, SUBMIT, START
        0x1283: ulongs(event.end_ns),  # END
    }
