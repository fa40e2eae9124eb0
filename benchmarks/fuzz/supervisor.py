"""Runs cases in a child process, so that a crash, a hang or a flood of memory costs only one."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from resource import RLIMIT_CORE, RUSAGE_CHILDREN, RUSAGE_SELF, getrusage, setrlimit
from typing import Self

from benchmarks.fuzz.cases import Fuzzer, Outcome, run_case

_MOST_RESIDENT_BYTES = 3 << 30
_POLL_SECONDS = 0.2
_WALL_PER_CPU_SECOND = 100


class Supervisor:
    def __init__(self, fuzzer: Fuzzer) -> None:
        self._fuzzer = fuzzer
        self._child: multiprocessing.process.BaseProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.kill()
            self._child.join()
            self._child = None

    def run(self, seed: int) -> tuple[Outcome, float]:
        """How it ended, and its CPU seconds. A case that takes its process along counts none."""
        if not self._child:
            self._connection, theirs = multiprocessing.Pipe()
            context = multiprocessing.get_context("fork")
            self._child = context.Process(target=self._serve, args=(theirs,), daemon=True)
            self._child.start()
            theirs.close()
        self._connection.send(seed)
        try:
            self._watch(self._child.pid)
            return self._connection.recv()
        except EOFError, ConnectionError:
            self._child.join()
            print(f"seed {seed}: {signal.strsignal(abs(self._child.exitcode))}", file=sys.stderr)
            self._child = None
            return Outcome.FAULT, 0

    def _watch(self, pid: int) -> None:
        polls = self._fuzzer.hang_seconds * _WALL_PER_CPU_SECOND / _POLL_SECONDS
        while not self._connection.poll(_POLL_SECONDS):
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            if pages * os.sysconf("SC_PAGESIZE") > _MOST_RESIDENT_BYTES or (polls := polls - 1) < 0:
                print("out of memory" if polls >= 0 else "it waits for ever", file=sys.stderr)
                os.kill(pid, signal.SIGABRT)
                return

    def _serve(self, connection: Connection) -> None:
        self._connection.close()
        setrlimit(RLIMIT_CORE, (0, 0))
        faulthandler.enable(c_stack=False)
        faulthandler.register(signal.SIGPROF, chain=True)
        while True:
            seed, started = connection.recv(), _cpu_seconds()
            signal.setitimer(signal.ITIMER_PROF, self._fuzzer.hang_seconds)
            try:
                outcome = run_case(self._fuzzer, seed)
            except Exception:
                outcome, lines = Outcome.FAULT, traceback.format_exc(limit=-4).splitlines()
                print(f"seed {seed}:", *(each[:200] for each in lines), sep="\n", file=sys.stderr)
            connection.send((outcome, _cpu_seconds() - started))


def _cpu_seconds() -> float:
    uses = map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in uses)
