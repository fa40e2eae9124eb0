"""Launch files: TOML that names kernels, their grids and their arguments."""

import difflib
import io
import math
import os
import tokenize
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from synth.documents import load_toml
from synth.emulator.capacity import MAX_LIVE_BYTES
from synth.errors import FormatError, UsageError
from synth.frontend.bare.arguments import Array
from synth.frontend.bare.description import KernelLaunch, LocalMemory
from synth.frontend.bare.elements import DType, converted, scalar_type
from synth.writing import write_whole

type _Number = int | float | bool

_NOT_RAW = (".csv", ".tsv", ".txt", ".json", ".npz", ".mat", ".pt")
# NumPy reads a header as Python's text, and lets that parser's errors through.
_BAD_HEADER = (ValueError, EOFError, TypeError, SyntaxError, RecursionError, tokenize.TokenError)
_NUMBERS = "a number, or a list of numbers"
_WANTED = {
    **{"fill": 'a number, "random" or "range"', "value": _NUMBERS, "values": "a list of numbers"},
    **{"low": "a number", "high": "a number", "launches": "written as [[launches]] tables"},
}


class _Table(BaseModel):
    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            raise ValueError(f"it is a table with the keys {', '.join(cls.model_fields)}")
        for key in (each for each in table if each not in cls.model_fields):
            if key in _Launch.model_fields:
                raise ValueError(f"`{key}` is a launch's key, and goes above this table's heading")
            known = [*cls.model_fields, *(_Lists.model_fields if cls is _Launch else ())]
            raise ValueError(f"`{key}`: there is no such key; {_hint(key, known)}")
        return table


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
    value: _Number | Annotated[list[_Number], Field(min_length=1)]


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
        self._made: dict[int, Array] = {}
        self._room_bytes = min(MAX_LIVE_BYTES, host_bytes() // 2)
        """The host holds each buffer twice: as an array, and in the device's memory."""
        try:
            self.launches = self._read(load_toml(path, "launch file"))
        except OSError as error:
            raise FormatError(f"cannot read {error.filename}: {error.strerror}") from None
        except ValidationError as error:
            raise self._error(_reason(error)) from None
        except (ValueError, ArithmeticError, UsageError) as error:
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
                hint = _hint(written, self._named) if self._named else "a number has no quotes"
                raise ValueError(f"there is no [buffers.{written}]; {hint}")
            case {"local_bytes": _}:
                return LocalMemory(_Local.model_validate(written).local_bytes)
            case {"value": _}:
                typed = _Value.model_validate(written)
                array = converted(typed.value, _element(typed.type))
                # Several values are one field, since an array would be taken for a buffer.
                field = np.dtype([("value", array.dtype, array.shape)], align=True)
                return array.view(field)[0] if array.size > 1 else array.reshape(())[()]
            case list():
                return tuple(map(self._argument, written))
            case dict():
                return self._buffer(written)
        raise ValueError(f"{written} is not a number, a buffer or a buffer's name")

    def _buffer(self, table: object) -> Array:
        """Launches that take one table from the top of the file share its buffer."""
        if id(table) not in self._made:
            self._made[id(table)] = self._new_buffer(_Buffer.model_validate(table))
        return self._made[id(table)]

    def _new_buffer(self, buffer: _Buffer) -> Array:
        if buffer.file is not None:
            path = self._path.parent / buffer.file
            self._reserve(_size_of(path))
            array = _loaded(path, buffer.type)
        elif buffer.values is not None:
            array = converted(buffer.values, _element(buffer.type))
        else:
            self._reserve((buffer.count or 0) * _element(buffer.type).itemsize)
            array = _filled(buffer, len(self._made) + 1 if buffer.seed is None else buffer.seed)
        if buffer.save is not None:
            path = self._path.parent / buffer.save
            if not buffer.save.endswith((".npy", ".bin")) or path in self._saved:
                raise ValueError("`save` names a .npy or .bin file of the buffer's own")
            self._saved[path] = array
        return array

    def _reserve(self, size: int) -> None:
        if size > self._room_bytes:
            raise ValueError(f"there is no room for {size:,} bytes, only for {self._room_bytes:,}")
        self._room_bytes -= size


def host_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def _hint(word: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(word.lower(), known, 1)
    return f"did you mean `{near[0]}`?" if near else f"there are {', '.join(known)}"


def _reason(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    key = str(first["loc"][0])
    if first["type"] == "missing":
        return f"`{key}` is missing"
    why = f"should be {_WANTED[key]}" if key in _WANTED else first["msg"].removeprefix("Input ")
    return f"`{key}` {why}"


def _element(name: str | None) -> DType:
    element = scalar_type(name or "")
    if element is None:
        given = f", not `{name}`" if name else ""
        raise ValueError(f"it needs a `type` such as float32, int32, uint8 or double{given}")
    return element


def _filled(buffer: _Buffer, seed: int) -> Array:
    element, count = _element(buffer.type), buffer.count or 0
    if buffer.fill == "range":
        converted(max(count - 1, 0), element)
        return np.arange(count).astype(element)
    if buffer.fill != "random":
        return np.full(count, converted(buffer.fill or 0, element))
    if element.kind != "f" and buffer.high is None:
        raise ValueError("random integers need `high`, which they stay below")
    low, high = buffer.low or 0, 1 if buffer.high is None else buffer.high
    if not low < high:
        raise ValueError(f"`low` is {low}, and must be below `high`, which is {high}")
    generator = np.random.default_rng(seed)
    if element.kind != "f":
        return generator.integers(math.ceil(low), math.ceil(high), count, element)
    # A draw can round up to `high` in a narrow type.
    least, bound = converted([low, high], element)
    drawn: Array = generator.uniform(low, high, count).astype(element)
    return drawn.clip(max=np.nextafter(bound, least))


def _size_of(path: Path) -> int:
    if path.suffix.lower() in _NOT_RAW:
        raise ValueError(
            f"{path} is neither a .npy file nor raw values; convert it with numpy.save"
        )
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a plain file")
    return path.stat().st_size


def _loaded(path: Path, type_name: str | None) -> Array:
    if path.suffix.lower() != ".npy":
        size, element = path.stat().st_size, _element(type_name)
        if size % element.itemsize:
            raise ValueError(f"{path} has {size:,} bytes, which no count of {element} has")
        return np.fromfile(path, element, size // element.itemsize)
    try:
        # Mapping it checks the header's shape against the file, before any memory is taken.
        with np.errstate(over="raise"):
            mapped = np.lib.format.open_memmap(path, "r")
    except _BAD_HEADER as error:
        raise ValueError(f"cannot read {path} as a .npy file: {error!s:.200}") from None
    array = np.array(mapped, mapped.dtype.newbyteorder("="), ndmin=1)
    if type_name and array.dtype != _element(type_name):
        raise ValueError(f"{path} holds {array.dtype}, not {type_name}")
    return array


def _file_bytes(path: Path, array: Array) -> bytes:
    if path.suffix != ".npy":
        return array.tobytes()
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
