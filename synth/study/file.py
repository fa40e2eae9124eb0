"""The TOML file that describes a study. `docs/studies.md` explains its keys."""

import difflib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from synth.documents import load_toml
from synth.errors import FormatError
from synth.gpus.machine import flattened
from synth.proxy.manifest import Match, Method
from synth.ptx.portable import Target
from synth.workflow.study_results import Evaluator

type Subject = Literal["original", "proxy"]


def _fraction(value: object) -> object:
    if isinstance(value, str) and value.endswith("%"):
        return float(value.removesuffix("%")) / 100
    return value


def _word(value: object) -> object:
    return str(value) if type(value) is int else value


def _printable(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("must be one line of text")
    return text


def _dotted(table: object) -> object:
    return flattened(table) if isinstance(table, Mapping) else table


def _distinct[T](items: list[T]) -> list[T]:
    for each, count in Counter(items).items():
        if count > 1:
            raise ValueError(f"{each!r} is there twice")
    return items


type Some[T] = Annotated[list[T], Field(min_length=1), AfterValidator(_distinct)]
type Name = Annotated[str, AfterValidator(_printable)]
type Word = Annotated[str, BeforeValidator(_word)]
type Bound = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_fraction)]
type Factor = Annotated[float, Field(ge=1)]
type Changes = Annotated[dict[str, Any], BeforeValidator(_dotted)]
type Seconds = Annotated[float, Field(gt=0, le=2_000_000)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class WorkloadTable(_Table):
    input: Word
    name: Name | None = None
    args: list[Word] = []
    flags: list[Word] = []
    files: list[Word] = []
    kernels: list[str] = []
    launches: list[Word] = []
    skip: bool = False
    evaluators: Some[Evaluator] | None = None
    subjects: Some[Subject] | None = None
    timeout: Seconds | None = None


class ShrinkTable(_Table):
    methods: Some[Method] | None = None
    max_errors: Some[Bound] | None = None
    speedups: Some[Factor] | None = None
    trip_factors: Some[Factor] | None = None
    match: Match = "estimate"
    all_sms: bool = False
    target: Target = "stock"
    keep_data: bool = False
    panel: list[Changes] | None = None


class GpgpuSimTable(_Table):
    root: Word | None = None
    cuda: Word | None = None


class StudyFile(_Table):
    gpus: Some[Name]
    workloads: Annotated[list[WorkloadTable], Field(min_length=1)]
    title: Name | None = None
    evaluators: Some[Evaluator] = ["built-in"]
    subjects: Some[Subject] = ["original", "proxy"]
    bottlenecks: bool = True
    timeout: Seconds | None = None
    nvcc: Word | None = None
    set: Changes = {}
    sweep: Annotated[
        dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(_dotted)
    ] = {}
    shrink: ShrinkTable = ShrinkTable()
    gpgpusim: GpgpuSimTable = GpgpuSimTable()
    slurm: dict[str, Any] = {}


def load_study(path: Path) -> StudyFile:
    try:
        return StudyFile.model_validate(load_toml(path, "study"))
    except ValidationError as error:
        faults = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise FormatError(f"{path}: {'; '.join(map(_described, faults))}") from None


def _described(fault: Mapping[str, Any]) -> str:
    parts = fault["loc"]
    place = "".join(f"[{each + 1}]" if isinstance(each, int) else f".{each}" for each in parts)[1:]
    match fault["type"]:
        case "extra_forbidden":
            return f"{place}: there is no such key{_hint(parts)}"
        case "missing":
            return f"{place}: missing"
        case "value_error":
            return f"{place}: {fault['ctx']['error']}"
    return f"{place}: {fault['msg'][0].lower()}{fault['msg'][1:]}, not {fault['input']!r}"


def _hint(parts: tuple[Any, ...]) -> str:
    table: Any = StudyFile
    if len(parts) > 1:
        table = StudyFile.model_fields[parts[0]].annotation
        table = next(iter(get_args(table)), table)
        if parts[-1] in StudyFile.model_fields:
            return " here (it goes above the file's first table)"
    nearest = difflib.get_close_matches(parts[-1], table.model_fields, n=1)
    return f" (did you mean {nearest[0]}?)" if nearest else ""
