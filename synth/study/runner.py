"""Runs jobs in a child process, so that a crash or a timeout costs only that job.

Every executor's threads call `perform`, and each of them keeps a child of its own between calls.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence

from synth.study.jobs import Ending, Job
from synth.study.store import Store

GRACE_SECONDS = 5

# Jobs already fill the cores, so neither the simulator nor BLAS may start threads.
_ONE_CORE = {"PYTHON_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"}


class Runner:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._digest: str | None = None
        self._is_retired = False
        self._lock = threading.Lock()

    def perform(self, store: Store, digest: str, jobs: Sequence[Job]) -> list[Ending]:
        """`digest` is of the package that planned the jobs."""
        if not store.folder.is_dir():
            why = f"a worker does not see {store.folder}; the study needs a shared file system"
            return [Ending("failed", error=why)] * len(jobs)
        return [self._one(store, digest, job) for job in jobs]

    def retire(self) -> None:
        """Another thread may call this. The job in hand fails at once, as do all later ones."""
        with self._lock:
            self._is_retired = True
            if self._process:
                self._process.terminate()

    def stop(self) -> int:
        """Ends the child, and gives its status. The next job starts another."""
        with self._lock:
            process, self._process, self._digest = self._process, None, None
        if not process:
            return 0
        self._connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        process.kill()
        return process.wait()

    def _one(self, store: Store, digest: str, job: Job) -> Ending:
        # Dask repeats a batch if it loses the worker, which may have finished some of it.
        if record := store.get(job.key):
            return Ending("stored", record)
        try:
            if self._digest != digest or (self._process and self._process.poll() is not None):
                self._restart()
            if self._digest != digest:
                why = "a worker's kernel-synth differs from the one that planned the study"
                return Ending("failed", error=why)
            self._connection.send((store, job))
            if not self._connection.poll(job.timeout):
                self.stop()
                return Ending("timed out", error=f"it took over {job.timeout:g} s")
            ending: Ending = self._connection.recv()
        except EOFError, ConnectionError:
            status = self.stop()
            how = f"exited with status {status}"
            if status < 0:
                how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
            return Ending("failed", error=f"its process {how}")
        return ending

    def _restart(self) -> None:
        self.stop()
        with self._lock:
            if self._is_retired:
                raise EOFError
            self._connection, theirs = multiprocessing.Pipe()
            path = os.pathsep.join(map(os.path.abspath, sys.path))
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "synth.study.worker", str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    env=os.environ | _ONE_CORE | {"PYTHONPATH": path},
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        self._digest = self._connection.recv()


_threads = threading.local()


def this_threads_runner() -> Runner:
    runner: Runner = vars(_threads).setdefault("runner", Runner())
    return runner


def perform(store: Store, digest: str, jobs: Sequence[Job]) -> list[Ending]:
    return this_threads_runner().perform(store, digest, jobs)
