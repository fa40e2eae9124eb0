"""Turns a signal into an exception, so that temporary folders and children are cleaned up."""

import os
import signal
import sys
from types import FrameType
from typing import NoReturn
lazy import threading


class Stopped(BaseException):
    """Not a KeyboardInterrupt, which typer would swallow."""


class Interruption:
    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # nohup, and a shell's background jobs, rely on a signal staying ignored.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._stop)
        sys.unraisablehook = self._repeat_if_lost

    def _stop(self, number: int, _frame: FrameType | None) -> None:
        self.received = signal.Signals(number)
        raise Stopped

    def _repeat_if_lost(self, unraisable: sys.UnraisableHookArgs) -> None:
        """Python drops an exception in a callback or a finalizer, and LLVM runs many of both."""
        if self.received and unraisable.exc_type is Stopped:
            threading.Timer(0.05, os.kill, (os.getpid(), self.received)).start()
        elif not self.received:
            sys.__unraisablehook__(unraisable)


def end_by(number: signal.Signals) -> NoReturn:
    """A shell leaves its loop only if the child died of the signal, not if it exited."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)
