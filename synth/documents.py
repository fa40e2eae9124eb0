"""Versioned JSON files, and writing any file whole or not at all."""

import json
import os
from pathlib import Path

from pydantic import BaseModel, ValidationError

from synth.errors import FormatError, OutputError

MAX_BYTES = 1 << 29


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
        if path.stat().st_size > MAX_BYTES:
            raise FormatError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a {kind}")
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise FormatError(f"cannot read the {kind} {path}: {error.strerror}") from None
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


def write_whole(files: dict[Path, str | bytes]) -> None:
    """Writes every file beside its place before any replaces an earlier one."""
    staged = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in files}
    try:
        for path, contents in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                raise OutputError(f"cannot write {path}: it is a folder")
            staged[path].write_bytes(contents.encode() if isinstance(contents, str) else contents)
        for path, temporary in staged.items():
            temporary.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary in filter(Path.exists, staged.values()):
            temporary.unlink()
