"""Loads and launches compiled OpenCL kernels."""

import ctypes
import math
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from synth.errors import LaunchError, UnsupportedError
from synth.frontend.clang.installation import Clang
from synth.frontend.clang.lowering import LOCAL_ALIGNMENT, lower, param_sizes, renamed
from synth.frontend.clang.signatures import Signature, Space, signatures
from synth.frontend.clang.stages import generate_ptx
from synth.frontend.recording import Recorder
from synth.frontend.registers import kernel_registers
from synth.frontend.toolkit import Toolkit
from synth.gpus import blocks_per_sm
from synth.gpus.machine import WARP_SIZE
lazy from synth.emulator.device import Launch
lazy from synth.ptx.kernel import Kernel

type Dim3 = tuple[int, int, int]

MAX_GROUP_ITEMS = 1024
MAX_GROUP_SHAPE = (1024, 1024, 64)

_CHOSEN_GROUP_ITEMS = 256
_CPP_WORDS = """
    and bitand bitor catch class compl concept decltype delete explicit export friend main mutable
    namespace new norm not operator or protected public requires std template this throw try typeid
    typename using virtual xor"""
_LEAST_REGISTERS = 24
_LEAST_ALIGNMENT = 16


class Executable:
    """A program that was built."""

    def __init__(self, clang: Clang, ir: str, max_registers: int | None) -> None:
        self.signatures = signatures(ir)
        self.ptx = generate_ptx(clang, ir)
        self.param_sizes = param_sizes(self.ptx)
        self.max_registers = max_registers


@dataclass(frozen=True)
class NdRange:
    """In work-items, with an element for each dimension."""

    size: tuple[int, ...]
    group: tuple[int, ...] = ()
    """Empty if the choice is ours."""
    offset: tuple[int, ...] = ()


class DeviceKernel:
    def __init__(
        self, loader: Loader, signature: Signature, ptx: str, name: str, max_registers: int | None
    ) -> None:
        self.signature = signature
        self.program = loader.device.load(ptx).program(name)
        self._device, self._toolkit = loader.device, loader.toolkit
        self._ptx, self._name, self._max_registers = ptx, name, max_registers

    def registers(self, limit: int | None = None) -> int:
        return kernel_registers(self._ptx, self._name, self._toolkit, limit or self._max_registers)

    @property
    def max_group_items(self) -> int:
        sizes = range(MAX_GROUP_ITEMS, 0, -WARP_SIZE)
        gpu, registers = self._device.gpu, self.registers()
        return next((each for each in sizes if blocks_per_sm(gpu, each, registers, 0)), 0)

    def launch(self, values: Sequence[bytes], ndrange: NdRange) -> None:
        """A buffer's value is its address, and that of a `__local` pointer is its size."""
        block = self._block(ndrange)
        size, offset = padded(ndrange.size, 1), padded(ndrange.offset, 0)
        if any(start + count > 2**32 for start, count in zip(offset, size, strict=True)):
            raise UnsupportedError(f"kernel {self._name}: global ids must be below 2^32")
        passed, local_bytes = self.placed(values)
        passed.append(struct.pack("<4I", *offset, len(ndrange.size)))
        params = parameter_block(self.program.kernel, passed)
        grid = padded([count // items for count, items in zip(size, block, strict=True)], 1)
        registers = self._fitting_registers(math.prod(block))
        self._device.launch(Launch(self.program, grid, block, params, registers, local_bytes))

    def placed(self, values: Sequence[bytes]) -> tuple[list[bytes], int]:
        """The values with an offset for each `__local` size, and the bytes that those take."""
        passed, end = list(values), 0
        for index, argument in enumerate(self.signature.arguments):
            if argument.space == Space.LOCAL:
                size = int.from_bytes(values[index], "little")
                # An array's size is a multiple of its element's, and so of its alignment.
                start = end + -end % max(min(size & -size, LOCAL_ALIGNMENT), _LEAST_ALIGNMENT)
                passed[index], end = (start % 2**64).to_bytes(8, "little"), start + size
        return passed, end

    def _block(self, ndrange: NdRange) -> Dim3:
        size, required = padded(ndrange.size, 1), self.signature.required_block
        block = padded(ndrange.group or required or self._chosen_group(size), 1)
        problem = None
        if required and block != required:
            problem = f"its work-group size is {block}, and it requires {required}"
        elif not all(
            items and count % items == 0 for count, items in zip(size, block, strict=True)
        ):
            problem = f"the work-group size {block} does not divide the global size {size}"
        if problem:
            raise LaunchError(f"cannot launch kernel {self._name}: {problem}")
        return block

    def _chosen_group(self, size: Dim3) -> list[int]:
        group: list[int] = []
        for count, most in zip(size, MAX_GROUP_SHAPE, strict=True):
            room = min(most, min(_CHOSEN_GROUP_ITEMS, self.max_group_items) // math.prod(group))
            group.append(next((each for each in range(room, 0, -1) if count % each == 0), 1))
        return group

    def _fitting_registers(self, items: int) -> int:
        """clang's PTX can take twice the registers that a program's group size was chosen for."""
        gpu, registers = self._device.gpu, self.registers()
        limits = range(registers, _LEAST_REGISTERS - 1, -1)
        limit = next((each for each in limits if blocks_per_sm(gpu, items, each, 0)), registers)
        return registers if limit == registers else self.registers(limit)


class Loader:
    """Puts kernels on one device, each once however often its program is built."""

    def __init__(self, device: Recorder, toolkit: Toolkit) -> None:
        self.device, self.toolkit = device, toolkit
        self._by_text: dict[tuple[str, int | None], DeviceKernel] = {}
        self._by_name: dict[tuple[Executable, str], DeviceKernel] = {}
        self._namesakes: Counter[str] = Counter()

    def load(self, executable: Executable, name: str) -> DeviceKernel:
        if (executable, name) not in self._by_name:
            self._by_name[executable, name] = self._load(executable, name)
        return self._by_name[executable, name]

    def _load(self, executable: Executable, name: str) -> DeviceKernel:
        signature = executable.signatures[name]
        if any(each.is_image for each in signature.arguments):
            raise UnsupportedError(f"kernel {name}: images and samplers are not supported")
        ptx, limit = key = lower(executable.ptx, signature), executable.max_registers
        if key not in self._by_text:
            # Results are reported by name, and programs may each have a kernel of this one.
            self._namesakes[name] += 1
            count = self._namesakes[name]
            own = name if count == 1 and not _is_taken_in_cpp(name) else f"{name}_v{count}"
            self._by_text[key] = DeviceKernel(self, signature, renamed(ptx, name, own), own, limit)
        return self._by_text[key]


def _is_taken_in_cpp(name: str) -> bool:
    """OpenCL C has no libc, but a proxy declares its kernels beside it."""
    return name in _CPP_WORDS.split() or hasattr(ctypes.CDLL("libm.so.6"), name)


def parameter_block(kernel: Kernel, values: Sequence[bytes]) -> bytes:
    """Values beyond the kernel's parameters are left out."""
    block = bytearray(kernel.param_bytes)
    for param, value in zip(kernel.params, values, strict=False):
        block[param.offset : param.offset + param.size] = value
    return bytes(block)


def padded(numbers: Sequence[int], default: int) -> Dim3:
    x, y, z, *_ = *numbers, default, default, default
    return x, y, z
