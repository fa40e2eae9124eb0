"""Reads the counters that a statistics file names, in the format of Accel-Sim's get_stats.py."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from synth.documents import read_limited
from synth.errors import FormatError
from synth.external.log_lines import increase, kernels_headed, log_lines, logged_count

_SECTIONS = ("collect_aggregate", "collect_abs", "collect_rates")
_EMPTY = ("", "~", "null")
_MOST_BYTES = 1 << 20
_STREAM = re.compile(r"kernel_stream_id = (\d+)")
_KEPT_BY_STREAM = re.compile(r"cache_(fail_)?stats_(fail_)?breakdown\[")
_NOT_A_COUNT = re.compile(r"(?<![a-z])(max|avg|average|(min|mean|rate|ratio)(?![a-z]))", re.I)
_NOT_WEIGHTED = "a rate, an average or a maximum cannot be weighted; collect the counts behind it"


class Statistic(NamedTuple):
    pattern: re.Pattern[str]
    section: str


@dataclass(frozen=True)
class Series:
    pattern: str
    label: str | None
    """What precedes the value in the log, or None if no line matches."""
    counts: tuple[float, ...] = ()
    """Each launch's own."""
    problem: str | None = None
    """Why there are no counts."""


class _Reading(NamedTuple):
    text: str
    label: str


def load_statistics(path: Path) -> list[Statistic]:
    try:
        text = read_limited(path, "statistics file", _MOST_BYTES).decode("utf-8-sig", "replace")
        # This loader makes nothing but strings, lists and mappings.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise FormatError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict) or not any(map(document.get, _SECTIONS)):
        raise FormatError(f"{path} lists nothing under {', '.join(_SECTIONS)}")
    statistics = {}
    for section, patterns in document.items():
        if section not in _SECTIONS:
            raise FormatError(f"{path}: {section} is not one of {', '.join(_SECTIONS)}")
        patterns = [] if patterns in _EMPTY else patterns
        if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
            raise FormatError(f"{path}: {section} should be a list of regular expressions")
        for text in patterns:
            statistics[text] = Statistic(_compiled(text, path), section)
    return list(statistics.values())


def _compiled(text: str, path: Path) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            pattern = re.compile(text)
    except (re.PatternError, ArithmeticError, RecursionError, ValueError) as error:
        raise FormatError(f"{path}: `{text}` is not a regular expression: {error}") from None
    if not pattern.groups:
        raise FormatError(f"{path}: `{text}` has no group in parentheses to take the value from")
    return pattern


def read_series(log: Path, statistics: Sequence[Statistic]) -> list[Series]:
    """Of several lines that match in one launch, the last counts, as it does in get_stats.py."""
    readings: list[dict[Statistic, _Reading]] = [{}]
    streams = [""]
    for line in log_lines(log):
        if kernels_headed(line):
            readings.append({})
            streams.append("")
        elif found := _STREAM.search(line):
            streams[-1] = found[1]
        elif line.startswith("-") and len(readings) == 1:
            continue
        for each in statistics:
            if (found := each.pattern.search(line.rstrip())) and found[1] is not None:
                label = line[: found.start(1)].partition("=")[0].strip(" \t:")
                readings[-1][each] = _Reading(found[1].strip(), label)
    return [_series(each, [at.get(each) for at in readings], streams[1:]) for each in statistics]


def _series(statistic: Statistic, readings: list[_Reading | None], streams: list[str]) -> Series:
    # A counter may be printed just before each launch's heading, rather than after it.
    readings = readings[:-1] if readings[0] and not readings[-1] else readings[1:]
    pattern = statistic.pattern.pattern
    if not (found := [each for each in readings if each]):
        return Series(pattern, None, problem="no line of any launch matches it")
    label = found[0].label
    try:
        values = [each and _number(each.text) for each in readings]
    except ValueError as error:
        return Series(pattern, label, problem=str(error))
    if statistic.section == "collect_aggregate" and not _NOT_A_COUNT.search(label):
        # GPGPU-Sim keeps these apart for each stream id, and can give every launch another.
        keys = streams if _KEPT_BY_STREAM.search(label) else [""] * len(streams)
        try:
            return Series(pattern, label, _increases(values, keys))
        except ValueError as error:
            return Series(pattern, label, problem=str(error))
    is_count = not _NOT_A_COUNT.search(label) and not any(isinstance(n, float) for n in values)
    if statistic.section == "collect_abs" and is_count:
        return Series(pattern, label, tuple(each or 0 for each in values))
    return Series(pattern, label, problem=_NOT_WEIGHTED)


def _number(text: str) -> float:
    if re.fullmatch(r"[-+]?[0-9]+", text):
        return logged_count(text)
    if re.fullmatch(r"[-+]?([0-9]{1,20}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text):
        return float(text)
    raise ValueError(f"`{text[:40]}` is not a number" if text else "its group captures nothing")


def _increases(values: Sequence[float | None], keys: Sequence[str]) -> tuple[float, ...]:
    """A line is left out while its total is zero."""
    totals: dict[str, float] = {}
    counts = []
    for value, key in zip(values, keys, strict=True):
        before = totals.get(key, 0)
        now = totals[key] = before if value is None else value
        if now >= before:
            counts.append(now - before)
        elif isinstance(now, int) and isinstance(before, int) and before - now > 1 << 30:
            counts.append(increase(before, now))
        else:
            raise ValueError("it falls between launches; if each resets it, list it in collect_abs")
    return tuple(counts)
