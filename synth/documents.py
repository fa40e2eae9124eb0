"""Reads the files that users give, within limits, and writes versioned JSON."""

import json
from pathlib import Path
from typing import Annotated, Any
lazy import tomllib

from pydantic import AfterValidator, BaseModel, ValidationError

from synth.errors import FormatError

_MOST_JSON_BYTES = 512 << 20
_MOST_TYPED_BYTES = 64 << 20
_MOST_LEVELS = 32


def encodable(text: str) -> str:
    """A file's name or an argument may have bytes that are not UTF-8, which pydantic can't hold."""
    return text.encode(errors="replace").decode()


type Text = Annotated[str, AfterValidator(encodable)]


def dump_document(model: BaseModel, kind: str, version: int) -> str:
    """The same model gives the same text."""
    fields = model.model_dump(mode="json")
    return _layout({"format": f"kernel-synth {kind}", "version": version} | fields) + "\n"


def _layout(value: object, indent: str = "") -> str:
    """JSON with a line for each small part, so that people and `diff` can read it."""
    compact = json.dumps(value, separators=(",", ":"))
    inner = indent + " "
    if isinstance(value, dict) and len(compact) > 400:
        items = (f"{inner}{json.dumps(key)}: {_layout(each, inner)}" for key, each in value.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list) and len(compact) > 400 and isinstance(value[0], dict | str):
        return "[\n" + ",\n".join(inner + _layout(each, inner) for each in value) + f"\n{indent}]"
    return compact


def load_document[Model: BaseModel](
    path: Path, model: type[Model], kind: str, version: int
) -> Model:
    try:
        fields = json.loads(read_limited(path, kind, _MOST_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is damaged, or is not a {kind}: {error}") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != f"kernel-synth {kind}":
        raise FormatError(f"{path} is not a kernel-synth {kind}")
    if (found := fields.pop("version", None)) != version:
        raise FormatError(f"{path} has format version {found}, and this release reads {version}")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the whole"
        raise FormatError(f"the {kind} {path} is damaged: {place}: {first['msg']}") from None


def read_limited(path: Path, kind: str, most_bytes: int = _MOST_TYPED_BYTES) -> bytes:
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            # The size of a device or a pipe is given as zero.
            contents = b"" if size > most_bytes else file.read(most_bytes + 1)
    except OSError as error:
        raise FormatError(f"cannot read the {kind} {path}: {error.strerror}") from None
    if max(size, len(contents)) > most_bytes:
        raise FormatError(f"{path} is over {most_bytes >> 20} MiB, too large for a {kind}")
    return contents


def load_toml(path: Path, kind: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_limited(path, kind).decode("utf-8-sig"))
        _check_values(table, _MOST_LEVELS)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}: line {line}: TOML must be saved as UTF-8") from None
    except RecursionError:
        raise FormatError(f"{path}: values are nested over {_MOST_LEVELS} deep") from None
    except ValueError as error:
        raise FormatError(f"{path}: not a TOML {kind}: {error}") from None
    return table


def _check_values(value: object, levels: int) -> None:
    """Refuses here what no reader of the table could take."""
    if levels < 0:
        raise RecursionError
    if isinstance(value, dict | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_values(each, levels - 1)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("an integer has over 64 bits")
    elif isinstance(value, str) and "\0" in value:
        raise ValueError("a string has a null character")
