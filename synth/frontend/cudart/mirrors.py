"""Memory that both sides reach. Each has a copy, and between launches the host's is true."""

import contextlib
import mmap
from collections.abc import Iterator
from typing import NamedTuple

lazy import numpy as np

from synth.frontend.channel import Channel
from synth.frontend.recording import PIECE_BYTES, Recorder


class Mirror(NamedTuple):
    host: int
    device: int
    size: int

    def pieces(self) -> Iterator[Mirror]:
        for offset in range(0, self.size, PIECE_BYTES):
            size = min(PIECE_BYTES, self.size - offset)
            yield Mirror(self.host + offset, self.device + offset, size)


class Mirrors:
    def __init__(self, host: Channel, device: Recorder) -> None:
        self._host = host
        self._device = device
        self.by_host_address: dict[int, Mirror] = {}

    def add(self, mirror: Mirror) -> Mirror:
        self.by_host_address[mirror.host] = mirror
        return mirror

    def host_address(self, address: int) -> int | None:
        """Where the host has this byte of a mirror, given its address on either side."""
        for mirror in self.by_host_address.values():
            for start in (mirror.device, mirror.host):
                if 0 <= address - start < mirror.size:
                    return mirror.host + address - start
        return None

    @contextlib.contextmanager
    def on_device(self) -> Iterator[None]:
        """Gives the device what the host has changed, and then the host what the device changes."""
        pieces = [piece for mirror in self.by_host_address.values() for piece in mirror.pieces()]
        before = [self.upload(piece) for piece in pieces]
        yield
        for piece, old in zip(pieces, before, strict=True):
            new = self._device.memory.view(piece.device, piece.size)
            changed = new != old
            for span in _changed_pages(changed):
                # Another of the host's threads may have written beside what the kernel did.
                merged = self._read(piece.host + span.start, new[span].size)
                np.copyto(merged, new[span], where=changed[span])
                self._host.write(piece.host + span.start, merged.data)

    def upload(self, piece: Mirror) -> np.ndarray:
        """Copies the pages that differ, and returns the host's bytes."""
        data = self._read(piece.host, piece.size)
        for span in _changed_pages(data != self._device.memory.view(piece.device, piece.size)):
            self._device.write(piece.device + span.start, data[span].data)
        return data

    def _read(self, address: int, size: int) -> np.ndarray:
        data = np.empty(size, np.uint8)
        self._host.read_into(address, data.data)
        return data


def _changed_pages(changed: np.ndarray) -> list[slice]:
    """The runs of pages that hold a changed byte."""
    if not changed.any():
        return []
    pages = np.logical_or.reduceat(changed, np.arange(0, changed.size, mmap.PAGESIZE))
    edges = np.flatnonzero(np.diff(pages, prepend=False, append=False)) * mmap.PAGESIZE
    return [slice(start, end) for start, end in edges.reshape(-1, 2).tolist()]
