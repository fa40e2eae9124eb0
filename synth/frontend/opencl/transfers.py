"""The commands that read, write, copy, fill and map buffers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from synth.frontend.opencl.buffers import download, upload, within
from synth.frontend.opencl.calls import CInt, creates, serves
from synth.frontend.opencl.objects import Buffer, Queue
from synth.frontend.opencl.queues import Order, enqueue
from synth.frontend.opencl.runtime import Runtime
from synth.frontend.opencl.status import Failure, Status

_READ, _WRITE, _COPY, _MAP, _UNMAP = 0x11F3, 0x11F4, 0x11F5, 0x11FB, 0x11FD
_READ_RECT, _WRITE_RECT, _COPY_RECT, _FILL = 0x1201, 0x1202, 0x1203, 0x1207
_MAP_FOR_READING, _MAP_INVALIDATING = 1, 4


def _serve_range(name: str, command: int, move: Callable[[Runtime, int, int, int], None]) -> None:
    @serves(name)
    def handler(
        runtime: Runtime,
        queue: Queue,
        buffer: Buffer,
        blocking: CInt,
        offset: int,
        size: int,
        host: int,
        count: CInt,
        waits: int,
        event: int,
    ) -> None:
        address, order = within(buffer, offset, size), Order(queue, count, waits, event, blocking)
        enqueue(runtime, order, command, lambda: move(runtime, address, host, size), [buffer])


class _Box(NamedTuple):
    """Rows of bytes in a buffer or in the host's memory."""

    start: int
    region: tuple[int, ...]
    row_pitch: int
    slice_pitch: int

    @classmethod
    def read(cls, runtime: Runtime, origin: int, region: int, row: int, slice_: int) -> _Box:
        width, height, _ = shape = runtime.words(region, 3)
        row = row or width
        slice_ = slice_ or height * row
        if not all(shape) or row < width or slice_ < height * row:
            raise Failure(Status.INVALID_VALUE, f"the region {shape} does not fit its pitches")
        x, y, z = runtime.words(origin, 3)
        return cls(x + y * row + z * slice_, shape, row, slice_)

    def placed_in(self, buffer: Buffer) -> _Box:
        width, height, depth = self.region
        extent = (depth - 1) * self.slice_pitch + (height - 1) * self.row_pitch + width
        return self._replace(start=within(buffer, self.start, extent))

    def rows(self) -> Iterator[int]:
        _, height, depth = self.region
        for z in range(depth):
            yield from (
                self.start + z * self.slice_pitch + y * self.row_pitch for y in range(height)
            )


def _serve_box(name: str, command: int, move: Callable[[Runtime, int, int, int], None]) -> None:
    @serves(name)
    def handler(
        runtime: Runtime,
        queue: Queue,
        buffer: Buffer,
        blocking: CInt,
        origin: int,
        host_origin: int,
        region: int,
        row: int,
        slice_: int,
        host_row: int,
        host_slice: int,
        host: int,
        count: CInt,
        waits: int,
        event: int,
    ) -> None:
        ours = _Box.read(runtime, origin, region, row, slice_).placed_in(buffer)
        theirs = _Box.read(runtime, host_origin, region, host_row, host_slice)

        def work() -> None:
            for address, offset in zip(ours.rows(), theirs.rows(), strict=True):
                move(runtime, address, host + offset, ours.region[0])

        enqueue(runtime, Order(queue, count, waits, event, blocking), command, work, [buffer])


_serve_range("clEnqueueReadBuffer", _READ, download)
_serve_range("clEnqueueWriteBuffer", _WRITE, upload)
_serve_box("clEnqueueReadBufferRect", _READ_RECT, download)
_serve_box("clEnqueueWriteBufferRect", _WRITE_RECT, upload)


@serves("clEnqueueCopyBuffer")
def _copy(
    runtime: Runtime,
    queue: Queue,
    source: Buffer,
    destination: Buffer,
    source_offset: int,
    destination_offset: int,
    size: int,
    count: CInt,
    waits: int,
    event: int,
) -> None:
    start, to = within(source, source_offset, size), within(destination, destination_offset, size)
    if abs(start - to) < size:
        raise Failure(Status.MEM_COPY_OVERLAP, "the source and the destination overlap")
    order, needs = Order(queue, count, waits, event), [source, destination]
    enqueue(runtime, order, _COPY, lambda: runtime.device.copy(to, start, size), needs)


@serves("clEnqueueCopyBufferRect")
def _copy_box(
    runtime: Runtime,
    queue: Queue,
    source: Buffer,
    destination: Buffer,
    source_origin: int,
    origin: int,
    region: int,
    source_row: int,
    source_slice: int,
    row: int,
    slice_: int,
    count: CInt,
    waits: int,
    event: int,
) -> None:
    read = _Box.read(runtime, source_origin, region, source_row, source_slice).placed_in(source)
    written = _Box.read(runtime, origin, region, row, slice_).placed_in(destination)

    def work() -> None:
        for to, start in zip(written.rows(), read.rows(), strict=True):
            runtime.device.copy(to, start, read.region[0])

    enqueue(runtime, Order(queue, count, waits, event), _COPY_RECT, work, [source, destination])


@serves("clEnqueueFillBuffer")
def _fill(
    runtime: Runtime,
    queue: Queue,
    buffer: Buffer,
    pointer: int,
    pattern_size: int,
    offset: int,
    size: int,
    count: CInt,
    waits: int,
    event: int,
) -> None:
    if pattern_size not in (2**each for each in range(8)) or (offset | size) % pattern_size:
        raise Failure(Status.INVALID_VALUE, f"a pattern of {pattern_size} bytes does not fit")
    address, pattern = within(buffer, offset, size), runtime.host.read(pointer, pattern_size)

    def work() -> None:
        # Made on the device, since a copy from the host would fill L2.
        if len(set(pattern)) == 1 or not size:
            runtime.device.fill(address, pattern[0], size)
            return
        for index, byte in enumerate(pattern):
            runtime.device.fill(address + index, byte, 1)
        done = pattern_size
        while done < size:
            runtime.device.copy(address + done, address, min(done, size - done))
            done *= 2

    enqueue(runtime, Order(queue, count, waits, event), _FILL, work, [buffer])


def _shadow(runtime: Runtime, buffer: Buffer) -> int:
    whole = buffer.parent or buffer
    whole.shadow = whole.shadow or runtime.host.allocate(whole.size)
    if not whole.shadow:
        raise Failure(Status.OUT_OF_HOST_MEMORY)
    return whole.shadow + buffer.address - whole.address


@creates("clEnqueueMapBuffer")
def _map(
    runtime: Runtime,
    queue: Queue,
    buffer: Buffer,
    blocking: CInt,
    flags: int,
    offset: int,
    size: int,
    count: CInt,
    waits: int,
    event: int,
) -> int:
    address, host = within(buffer, offset, size), _shadow(runtime, buffer) + offset
    buffer.mappings.append((offset, size, flags != _MAP_FOR_READING))
    fetched = 0 if flags & _MAP_INVALIDATING else size
    order = Order(queue, count, waits, event, blocking)
    enqueue(runtime, order, _MAP, lambda: download(runtime, address, host, fetched), [buffer])
    return host


@serves("clEnqueueUnmapMemObject")
def _unmap(
    runtime: Runtime, queue: Queue, buffer: Buffer, host: int, count: CInt, waits: int, event: int
) -> None:
    start = _shadow(runtime, buffer)
    mapping = next((each for each in buffer.mappings if start + each[0] == host), None)
    if mapping is None:
        raise Failure(Status.INVALID_VALUE, f"the buffer is not mapped at {host:#x}")
    buffer.mappings.remove(mapping)
    offset, size, is_written = mapping
    address, stored = buffer.address + offset, size if is_written else 0
    order = Order(queue, count, waits, event)
    enqueue(runtime, order, _UNMAP, lambda: upload(runtime, address, host, stored), [buffer])
