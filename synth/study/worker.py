"""The process in which jobs run, one at a time. It ends when its connection does."""

import contextlib
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

import synth
from synth.study.inputs import package_digest
from synth.study.jobs import Ending, Job
from synth.study.runner import GRACE_SECONDS
from synth.study.store import Record, Store


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    # An exception, so that the programs that a job started are ended and its scratch is deleted.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    requests: queue.SimpleQueue[tuple[Store, Job]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, requests), daemon=True).start()
    _ = synth.predict, synth.simulate, synth.synthesize  # Imports are no part of a job's time.
    with contextlib.suppress(ConnectionError):
        connection.send(package_digest())
        while True:
            connection.send(_perform(*requests.get()))


def _listen(connection: Connection, requests: queue.SimpleQueue[tuple[Store, Job]]) -> None:
    try:
        with contextlib.suppress(EOFError, OSError):
            while True:
                requests.put(connection.recv())
    finally:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        # Compiled code can delay or swallow the exception.
        threading.Event().wait(GRACE_SECONDS)
        os._exit(1)


def _perform(store: Store, job: Job) -> Ending:
    started = _cpu_seconds()
    try:
        with contextlib.nullcontext() if job.task.is_brief else _printing_to(store.log(job.key)):
            result = job.task.run(store, job.key)
        record = Record(result, _cpu_seconds() - started, store.files(job.key).is_dir())
        store.put(job.key, record)
    except (synth.SynthError, OSError) as error:
        return Ending("failed", error=str(error))
    except MemoryError:
        return Ending("failed", error="out of memory")
    except Exception as error:
        with store.log(job.key).open("a") as log:
            traceback.print_exc(file=log)
        return Ending("failed", error=f"a bug in synth: {error!r}")
    return Ending("ran", record)


def _cpu_seconds() -> float:
    uses = map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in uses)


@contextlib.contextmanager
def _printing_to(log: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack, log.open("wb") as file:
        for stream in (sys.stdout, sys.stderr):
            earlier = os.dup(stream.fileno())
            stack.callback(os.close, earlier)
            stack.callback(os.dup2, earlier, stream.fileno())
            stack.callback(stream.flush)
            os.dup2(file.fileno(), stream.fileno())
        yield


if __name__ == "__main__":
    main()
