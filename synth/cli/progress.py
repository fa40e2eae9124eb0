"""A progress bar that stays below whatever the captured program prints.

The program writes straight to our descriptors, at any moment. So while the bar is up they lead to
a pseudo-terminal, and one thread both copies from it and draws. Unlike a pipe, it keeps the
program's output line-buffered.
"""

import contextlib
import os
import select
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from typing import TextIO

from synth.report.stages import Stage, stages_view
from synth.report.terminal import as_text
from synth.workflow.progress import OnProgress

_REDRAW_SECONDS = 0.15
_ERASE_LINE_ABOVE = b"\x1b[A\x1b[2K"


@contextlib.contextmanager
def progress_bar() -> Iterator[OnProgress | None]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    with contextlib.ExitStack() as stack:
        terminal = stack.enter_context(os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding))
        reader, writer = os.openpty()
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        tty.setraw(writer)
        termios.tcsetwinsize(writer, termios.tcgetwinsize(terminal))
        bar = _Bar(terminal, reader)
        bar.start()
        stack.callback(bar.finish)
        for descriptor in [each for each in (1, 2) if os.path.sameopenfile(each, 2)]:
            stack.callback(os.dup2, terminal.fileno(), descriptor)
            os.dup2(writer, descriptor)
        yield bar.update


class _Bar(threading.Thread):
    def __init__(self, terminal: TextIO, printed: int) -> None:
        super().__init__(daemon=True)
        self.terminal, self.printed = terminal, printed
        self.stages: dict[str, Stage] = {}
        self.started = time.monotonic()
        self.finished = False
        self.lines_drawn = 0
        self.mid_line = False

    def update(self, name: str, done: int, total: int | None) -> None:
        self.stages[name] = Stage(name, done, total, time.monotonic())

    def finish(self) -> None:
        self.finished = True
        self.join()

    def run(self) -> None:
        while True:
            finished = self.finished
            if select.select([self.printed], [], [], 0 if finished else _REDRAW_SECONDS)[0]:
                output = os.read(self.printed, 1 << 16)
                self.mid_line = not output.endswith(b"\n")
                self._replace_bar(output)
            elif finished:
                self._replace_bar(b"\n" * self.mid_line)
                return
            elif not self.mid_line:
                view = stages_view([*self.stages.values()], self.started, time.monotonic())
                bar = as_text(view, self.terminal)
                self._replace_bar(bar.encode(self.terminal.encoding, "replace"))
                self.lines_drawn = bar.count("\n")

    def _replace_bar(self, output: bytes) -> None:
        # After a hang-up the copying must go on, or writers would block.
        with contextlib.suppress(OSError):
            self.terminal.buffer.write(_ERASE_LINE_ABOVE * self.lines_drawn + output)
            self.terminal.flush()
        self.lines_drawn = 0
