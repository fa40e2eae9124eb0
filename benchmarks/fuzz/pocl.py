"""Runs kernels on PoCL, through the OpenCL loader."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_ulong, c_void_p

import numpy as np

from synth import KernelLaunch

_ALL_DEVICES, _COPY_HOST_POINTER, _PLATFORM_NAME = 0xFFFF_FFFF, 1 << 5, 0x902


class Pocl:
    def __init__(self) -> None:
        os.environ["POCL_KERNEL_CACHE"], os.environ["POCL_DEVICES"] = "0", "basic"
        self._library = ctypes.CDLL("libOpenCL.so.1")
        platforms, device = (c_void_p * 8)(), c_void_p()
        self._call("clGetPlatformIDs", 8, platforms, None)
        platform = next(filter(self._is_pocl, map(c_void_p, platforms)))
        self._call("clGetDeviceIDs", platform, c_ulong(_ALL_DEVICES), 1, byref(device), None)
        self._context = self._made("clCreateContext", None, 1, byref(device), None, None)
        self._queue = self._made("clCreateCommandQueue", self._context, device, c_ulong(0))

    def _is_pocl(self, platform: c_void_p) -> bool:
        name = ctypes.create_string_buffer(256)
        self._call("clGetPlatformInfo", platform, _PLATFORM_NAME, c_size_t(256), name, None)
        return name.value == b"Portable Computing Language"

    def run(self, source: str, launches: Sequence[KernelLaunch]) -> None:
        """Leaves the results in the launches' arrays."""
        text = c_char_p(source.encode())
        program = self._made("clCreateProgramWithSource", self._context, 1, byref(text), None)
        self._call("clBuildProgram", program, 0, None, b"-w -cl-opt-disable", None, None)
        for each in launches:
            self._launch(self._made("clCreateKernel", program, each.kernel.encode()), each)
        self._call("clReleaseProgram", program)

    def _launch(self, kernel: c_void_p, launch: KernelLaunch) -> None:
        buffers = []
        for index, each in enumerate(launch.args):
            if isinstance(each, np.ndarray):
                host = c_size_t(each.nbytes), c_void_p(each.ctypes.data)
                value = self._made("clCreateBuffer", self._context, _COPY_HOST_POINTER, *host)
                buffers.append((value, host))
            else:
                value = c_uint(each)
            self._call(
                "clSetKernelArg", kernel, index, c_size_t(ctypes.sizeof(value)), byref(value)
            )
        width, height = launch.block
        sizes = (c_size_t * 2)(launch.grid * width, height), (c_size_t * 2)(width, height)
        self._call("clEnqueueNDRangeKernel", self._queue, kernel, 2, None, *sizes, 0, None, None)
        for buffer, host in buffers:
            start = c_size_t(0)
            self._call("clEnqueueReadBuffer", self._queue, buffer, 1, start, *host, 0, None, None)
            self._call("clReleaseMemObject", buffer)
        self._call("clReleaseKernel", kernel)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} gave {status}")

    def _made(self, name: str, *arguments: object) -> c_void_p:
        function, status = getattr(self._library, name), c_int()
        function.restype = c_void_p
        made = function(*arguments, byref(status))
        if status.value:
            raise RuntimeError(f"{name} gave {status.value}")
        return c_void_p(made)
