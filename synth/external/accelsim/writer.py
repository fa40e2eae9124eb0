"""The engine that writes launches and copies as a version 3 trace."""

from pathlib import Path
from typing import BinaryIO
from weakref import WeakKeyDictionary

from synth.emulator.device import Launch, Progress
from synth.emulator.transcript import Phrasebook, Transcript, WarpText
from synth.external.accelsim.listing import list_kernel
from synth.external.accelsim.opcodes import binary_version
from synth.gpus import Gpu
from synth.ptx.kernel import Kernel
from synth.ptx.meanings.addresses import WINDOWS
from synth.rendering import render

COMMAND_LIST = "kernelslist.g"
KERNEL_FILES = "kernel-*.traceg"


class TraceWriter:
    def __init__(self, folder: Path, gpu: Gpu, progress: Progress | None = None) -> None:
        self.binary_version = binary_version(gpu)
        self.launches = self.thread_instructions = self.warp_instructions = 0
        self._folder, self._progress = folder, progress
        self._books: WeakKeyDictionary[Kernel, Phrasebook] = WeakKeyDictionary()
        self._copies: list[str] = []

    def copied(self, address: int, size: int, to_device: bool) -> None:
        """On GPGPU-Sim a copy in either direction fills L2, and in a trace only an upload does.

        It is listed with the next launch, since Accel-Sim aborts if a list ends in a copy.
        """
        if size:
            self._copies.append(f"MemcpyHtoD,0x{address:016x},{size}\n")

    def launch(self, launch: Launch) -> None:
        kernel = launch.program.kernel
        if kernel not in self._books:
            self._books[kernel] = list_kernel(kernel, self.binary_version)
        self.launches += 1
        name = KERNEL_FILES.replace("*", str(self.launches))
        with (self._folder / name).open("wb") as file:
            file.write(self._header(launch).encode())
            transcript = Transcript(launch, self._books[kernel])
            transcript.run(lambda warp: self._write_warp(file, launch, warp), self._count)
        with (self._folder / COMMAND_LIST).open("a") as commands:
            commands.writelines([*self._copies, f"{name}\n"])
        self._copies.clear()

    def _header(self, launch: Launch) -> str:
        return render(
            "accelsim/header.traceg.j2",
            launch=launch,
            number=self.launches,
            binary_version=self.binary_version,
            windows=WINDOWS,
        )

    def _write_warp(self, file: BinaryIO, launch: Launch, warp: WarpText) -> None:
        if warp.warp == 0:
            row, x = divmod(warp.block, launch.grid[0])
            z, y = divmod(row, launch.grid[1])
            file.write(b"#BEGIN_TB\nthread block = %d,%d,%d\n" % (x, y, z))
        file.write(b"warp = %d\ninsts = %d\n" % (warp.warp, warp.lines))
        file.write(warp.text)
        if warp.warp == launch.warps - 1:
            file.write(b"#END_TB\n\n")
        self.warp_instructions += warp.lines

    def _count(self, thread_instructions: int) -> None:
        self.thread_instructions += thread_instructions
        if self._progress:
            self._progress(thread_instructions)
