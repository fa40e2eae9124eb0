"""A second thread, which runs the memory system while that is busy enough to be worth a core."""

import contextlib
import threading
from collections.abc import Iterator

from synth.timing import clock
from synth.timing.memory_hardware import MemoryHardware

# With fewer L2 accesses than these, handing the work over costs as much as it saves.
_WORTH_A_THREAD = 10_000
_WORTH_A_WINDOW = 100


class Assistant:
    def __init__(self) -> None:
        self._is_worthwhile = False

    @contextlib.contextmanager
    def helping(self, memory: MemoryHardware) -> Iterator[None]:
        """Helps with a stretch of simulation if that would have paid in the last one."""
        record = memory.record
        now, accesses = int(record["now"]), int(record["counters"]["l2_accesses"])
        with _thread(memory) if self._is_worthwhile else contextlib.nullcontext():
            yield
        windows = (int(record["now"]) - now) // memory.window
        accesses = int(record["counters"]["l2_accesses"]) - accesses
        self._is_worthwhile = accesses >= max(_WORTH_A_THREAD, _WORTH_A_WINDOW * windows)


@contextlib.contextmanager
def _thread(memory: MemoryHardware) -> Iterator[None]:
    wants_help = memory.record["turn"]["wants_help"]
    # Ctrl-C can leave the thread unjoined, so it holds on to the memory that it reads.
    thread = threading.Thread(target=lambda: clock.assist(memory.address), daemon=True)
    try:
        wants_help["value"] = True
        # If the system refuses another thread, this one does the work.
        with contextlib.suppress(RuntimeError):
            thread.start()
        yield
    finally:
        wants_help["value"] = False
        if thread.is_alive():
            thread.join()
