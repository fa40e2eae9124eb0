"""Launch files: TOML that names kernels, their grids and their arguments."""

import io
import math
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from synth.documents import write_whole
from synth.emulator.capacity import MAX_LIVE_BYTES
from synth.errors import FormatError, UsageError
from synth.frontend.bare.arguments import Array
from synth.frontend.bare.description import KernelLaunch, LocalMemory
from synth.frontend.bare.elements import DType, scalar_type

type _Number = int | float | bool


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Buffer(_Table):
    type: str | None = None
    count: Annotated[int, Field(ge=0)] | None = None
    fill: _Number | Literal["random", "range"] | None = None
    low: _Number | None = None
    high: _Number | None = None
    seed: Annotated[int, Field(ge=0)] | None = None
    values: list[_Number] | None = None
    file: str | None = None
    save: str | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if [self.count, self.values, self.file].count(None) != 2:
            raise ValueError("a buffer has exactly one of `count`, `values` and `file`")
        if self.fill is not None and self.count is None:
            raise ValueError("`fill` goes with `count`")
        if self.fill != "random" and {"low", "high", "seed"} & self.model_fields_set:
            raise ValueError('`low`, `high` and `seed` go with fill = "random"')
        return self


class _Value(_Table):
    type: str
    value: _Number | list[_Number]


class _Local(_Table):
    local_bytes: int


class _Launch(_Table):
    source: str
    kernel: str | None = None
    grid: Any
    block: Any = None
    args: list[Any] = []
    shared_bytes: int = 0
    symbols: dict[str, Any] = {}
    flags: list[str] = []
    repeat: int = 1


class _Lists(_Table):
    buffers: dict[str, Any] = {}
    launches: Annotated[list[dict[str, Any]], Field(min_length=1)] = [{}]


class LaunchFile:
    """Its paths are relative to its own folder."""

    def __init__(self, path: Path) -> None:
        self._path, self._place = path, ""
        self._saved: dict[Path, Array] = {}
        self._buffers_made = 0
        try:
            self.launches = self._read(tomllib.loads(path.read_text("utf-8-sig")))
        except OSError as error:
            raise FormatError(f"cannot read {error.filename}: {error.strerror}") from None
        except ValidationError as error:
            first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
            key = "".join(f"`{each}`: " for each in first["loc"][:1])
            why = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
            raise self._error(key + why.removeprefix("Value error, ")) from None
        except (ValueError, ArithmeticError, EOFError, UsageError) as error:
            raise self._error(str(error)) from None

    def save(self) -> None:
        """Writes the buffers that are to be kept, as they now are."""
        write_whole({path: _file_bytes(path, array) for path, array in self._saved.items()})

    def _error(self, why: str) -> FormatError:
        return FormatError(f"{self._path}: {self._place}{why}")

    def _read(self, document: dict[str, Any]) -> tuple[KernelLaunch, ...]:
        lists = _Lists(**{key: document.pop(key) for key in _Lists.model_fields if key in document})
        self._named: dict[str, Array] = {}
        for name, table in lists.buffers.items():
            self._place = f"buffer {name}: "
            self._named[name] = self._buffer(table)
        return tuple(
            self._launch(document | own, f"launch {index}: " if own else "")
            for index, own in enumerate(lists.launches, 1)
        )

    def _launch(self, table: dict[str, Any], place: str) -> KernelLaunch:
        self._place = place
        launch, folder = _Launch(**table), self._path.parent
        args, symbols = [], {}
        for index, each in enumerate(launch.args):
            self._place = f"{place}argument {index}: "
            args.append(self._argument(each))
        for name, each in launch.symbols.items():
            self._place = f"{place}symbol {name}: "
            symbols[name] = self._argument(each)
        self._place = place
        flags = [
            f"-I{folder / flag[2:]}"
            if flag.startswith("-I") and flag[2:]
            else str(folder / flag)
            if before == "-I"
            else flag
            for flag, before in zip(launch.flags, ["", *launch.flags], strict=False)
        ]
        resolved: dict[str, Any] = {
            "source": folder / launch.source,
            "args": args,
            "symbols": symbols,
        }
        resolved["flags"] = flags
        return KernelLaunch(**dict(launch) | resolved)

    def _argument(self, written: object) -> object:
        match written:
            case int() | float():
                return written
            case str() if written in self._named:
                return self._named[written]
            case str():
                raise ValueError(f"there is no [buffers.{written}]")
            case {"local_bytes": _}:
                return LocalMemory(_Local.model_validate(written).local_bytes)
            case {"value": _}:
                typed = _Value.model_validate(written)
                array = _converted(typed.value, _element(typed.type))
                return array.tobytes() if array.ndim else array[()]
            case list():
                return self._struct(written)
            case dict():
                return self._buffer(written)
        raise ValueError(f"{written} is not a number, a buffer or a buffer's name")

    def _struct(self, fields: list[Any]) -> bytes:
        """Laid out as C does it."""
        data, widest = b"", 1
        for field in map(_Value.model_validate, fields):
            array = _converted(field.value, _element(field.type))
            data += bytes(-len(data) % array.itemsize) + array.tobytes()
            widest = max(widest, array.itemsize)
        return data + bytes(-len(data) % widest)

    def _buffer(self, table: object) -> Array:
        buffer = _Buffer.model_validate(table)
        self._buffers_made += 1
        if buffer.file is not None:
            array = _loaded(self._path.parent / buffer.file, buffer.type)
        elif buffer.values is not None:
            array = _converted(buffer.values, _element(buffer.type))
        else:
            array = _filled(buffer, self._buffers_made if buffer.seed is None else buffer.seed)
        if buffer.save is not None:
            path = self._path.parent / buffer.save
            if not buffer.save.endswith((".npy", ".bin")) or path in self._saved:
                raise ValueError("`save` names a .npy or .bin file of the buffer's own")
            self._saved[path] = array
        return array


def _element(name: str | None) -> DType:
    element = scalar_type(name or "")
    if element is None:
        given = f", not `{name}`" if name else ""
        raise ValueError(f"it needs a `type` such as float32, int32, uint8 or double{given}")
    return element


def _converted(numbers: _Number | list[_Number], element: DType) -> Array:
    listed = numbers if isinstance(numbers, list) else [numbers]
    if element.kind != "f" and any(each % 1 for each in listed):
        raise ValueError(f"{element} holds only whole numbers")
    with np.errstate(over="raise"):
        return np.array(numbers, element)


def _filled(buffer: _Buffer, seed: int) -> Array:
    element, count = _element(buffer.type), buffer.count or 0
    if count * element.itemsize > MAX_LIVE_BYTES:
        raise ValueError(f"the device has no room for {count:,} of {element}")
    if buffer.fill == "range":
        return np.arange(count).astype(element)
    if buffer.fill != "random":
        return np.full(count, _converted(buffer.fill or 0, element))
    low, generator = buffer.low or 0, np.random.default_rng(seed)
    if element.kind == "f":
        high = 1 if buffer.high is None else buffer.high
        return generator.uniform(low, high, count).astype(element)
    if buffer.high is None:
        raise ValueError("random integers need `high`, which they stay below")
    return generator.integers(math.ceil(low), math.ceil(buffer.high), count, element)


def _loaded(path: Path, type_name: str | None) -> Array:
    if path.suffix != ".npy":
        return np.frombuffer(bytearray(path.read_bytes()), _element(type_name))
    with path.open("rb") as file:
        array = np.atleast_1d(np.lib.format.read_array(file))
    if type_name and array.dtype != _element(type_name):
        raise ValueError(f"{path} holds {array.dtype}, not {type_name}")
    return array


def _file_bytes(path: Path, array: Array) -> bytes:
    if path.suffix != ".npy":
        return array.tobytes()
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
