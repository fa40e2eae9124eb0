"""Runs a host program to its end, with its CUDA and OpenCL calls served by a Device."""

import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from typing import IO, Any

from synth.errors import CaptureError, UnsupportedError
from synth.frontend import cudart, opencl
from synth.frontend.binary import is_runtime
from synth.frontend.channel import Call, Channel, HostEnded
from synth.frontend.host import HostProgram
from synth.frontend.native import opencl_library
from synth.frontend.recording import Recorder, Recording
from synth.frontend.standin import standin_library
from synth.frontend.tools import process_group
lazy from synth.emulator.device import Device

type Output = int | IO[Any] | None


def capture(
    host: HostProgram,
    args: Sequence[str],
    device: Device,
    recording: Recording | None = None,
    stdout: Output = None,
) -> None:
    """Runs the host in the current folder. Its standard input and error are ours."""
    with (
        Recorder(device, recording) as recorder,
        _started(host, args, stdout) as (process, channel),
    ):
        runtimes = _Runtimes(host, channel, recorder)
        with contextlib.suppress(HostEnded):
            while True:
                channel.reply(runtimes.serve(channel.receive()))
        status = process.wait()
    if ending := _bad_ending(status, recorder.launches):
        failure = runtimes.opencl and runtimes.opencl.last_failure
        raise CaptureError(f"{host.name} {ending}" + (f", after {failure}" if failure else ""))


def _bad_ending(status: int, launches: int) -> str | None:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    if status:
        return f"exited with status {status}"
    return None if launches else "launched no kernel"


class _Runtimes:
    """One for each API that the host links. They share the device."""

    def __init__(self, host: HostProgram, channel: Channel, recorder: Recorder) -> None:
        self.cuda = self.opencl = None
        self._opencl_functions = opencl.functions()
        if host.cuda_major:
            self.cuda = cudart.Runtime(channel, recorder, host.toolkit, host.cuda_major)
        if host.clang:
            self.opencl = opencl.Runtime(channel, recorder, host.toolkit, host.clang, self.serve)

    def serve(self, call: Call) -> int:
        if self.opencl and call.name in self._opencl_functions:
            return opencl.serve(self.opencl, call)
        if self.cuda is None:
            raise UnsupportedError(f"the program called {call.name}, which is not supported")
        return cudart.serve(self.cuda, call)


@contextlib.contextmanager
def _started(
    host: HostProgram, args: Sequence[str], stdout: Output
) -> Iterator[tuple[subprocess.Popen[bytes], Channel]]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs, contextlib.ExitStack() as stack:
        # With every call that we serve in it, nearly all programs share one build.
        libraries = [
            standin_library(
                soname, functions | cudart.served() if is_runtime(soname) else functions
            )
            for soname, functions in host.imports.items()
        ]
        libraries += [opencl_library()] if host.clang else []
        # Preloading wins over an RPATH. It goes by descriptor, as LD_PRELOAD can't hold a space.
        descriptors = [stack.enter_context(path.open("rb")).fileno() for path in libraries]
        users_preload = os.environ.get("LD_PRELOAD", "")
        environment = os.environ | {
            "LD_PRELOAD": " ".join([*(f"/proc/self/fd/{n}" for n in descriptors), users_preload]),
            "SYNTH_PRELOAD": users_preload,
            "SYNTH_SOCKET": str(theirs.fileno()),
        }
        try:
            process = stack.enter_context(
                process_group(
                    [host.path, *args],
                    stdout=stdout,
                    env=environment,
                    pass_fds=[theirs.fileno(), *descriptors],
                )
            )
        except OSError as error:
            raise CaptureError(f"cannot start {host.name}: {error.strerror}") from None
        theirs.close()
        yield process, Channel(ours)
