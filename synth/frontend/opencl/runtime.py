"""What the runtime remembers about one host program."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from synth.frontend.channel import Call, Channel
from synth.frontend.clang import Clang, Loader
from synth.frontend.opencl.objects import Device, Event, Object, Platform
from synth.frontend.opencl.status import Failure
from synth.frontend.recording import Recorder
from synth.frontend.toolkit import Toolkit

_FIRST_HANDLE = 0x10_0000


@dataclass
class Command:
    event: Event
    waits: list[Event]
    work: Callable[[], object] | None
    needs: list[Object]


class Runtime:
    def __init__(
        self,
        host: Channel,
        device: Recorder,
        toolkit: Toolkit,
        clang: Clang,
        serve: Callable[[Call], int],
    ) -> None:
        """`serve` takes the calls that a callback makes."""
        self.host, self.device, self.clang = host, device, clang
        self.loader = Loader(device, toolkit)
        self.objects: dict[int, Object] = {}
        self._handles = itertools.count(_FIRST_HANDLE, 16)
        self._serve = serve
        self.platform, self.gpu = self.add(Platform()), self.add(Device())
        self.pending: list[Command] = []
        """In the order of their calls. Each waits, at some remove, for a user event."""
        self.clock_ns = 0
        self.last_failure: str | None = None
        """It may explain why the program gave up."""

    def add[T: Object](self, made: T, *holds: Object) -> T:
        made.handle, made.holds = next(self._handles), list(holds)
        for each in holds:
            each.references += 1
        self.objects[made.handle] = made
        return made

    def get[T: Object](self, handle: int, kind: type[T]) -> T:
        found = self.objects.get(handle)
        if not isinstance(found, kind):
            name = kind.__name__.lower()
            raise Failure(kind.invalid, f"{handle:#x} is no {name}, or is one that was released")
        return found

    def listed[T: Object](self, count: int, array: int, kind: type[T]) -> list[T]:
        return [self.get(each, kind) for each in self.words(array, count)]

    def release(self, held: Object) -> None:
        held.references -= 1
        if held.references == 0:
            del self.objects[held.handle]
            for destructor in reversed(held.destructors):
                destructor()
            for each in held.holds:
                self.release(each)

    def words(self, array: int, count: int) -> tuple[int, ...]:
        return self.host.load(array, f"<{count}Q") if count else ()

    def give(self, result: int, layout: str, *values: int) -> None:
        """Stores a result that the program may not want."""
        if result:
            self.host.store(result, layout, *values)

    def call_back(self, function: int, *arguments: int) -> None:
        if function:
            self.host.run(function, *(each % 2**64 for each in arguments), serve=self._serve)
