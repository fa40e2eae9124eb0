"""Damages a text token by token, or a parsed document value by value."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

_TOKEN = re.compile(r"\d+|[^\W\d]\w*|\s+|.", re.DOTALL)
_EDGES = [2**bits + step for bits in (5, 8, 10, 16, 31, 32, 40, 63, 64) for step in (-1, 0, 1)]
_INTEGERS = [0, 0, 0, 1, 1, 2, 3, 7, -1, -(2**31), -(2**63), 10**30, 10**400, *_EDGES]
_FLOATS = [0.0, -0.0, 0.5, -1.5, 1e-320, 1e-9, 1e18, 1e308, math.inf, -math.inf, math.nan]
# None has a slash, so that no path leaves the scratch folder.
_CHARACTERS = [*"\0\t\r\n\f\x1b\x85\u2028\ufeff\udcff é²٣Ⅷİ😀", *"\"'`\\#%$&*?~=,;:.+-<>()[]{}|@!"]
_WORDS = ["", "..", "~nobody_", "**", "%s", "{0}", "{{7}}", "<b>", "1e999", "nan", "a" * 300]
_DEPTHS = (3, 50, 400, 5000)


def some(random: Random) -> range:
    """Mostly one change, so that many inputs get past the first check."""
    return range(random.choice((1, 1, 1, 1, 2, 2, 3, 6)))


def mutated_text(random: Random, text: str, words: Sequence[str] = ()) -> str:
    """`words` are the format's own, beside those that the text has."""
    for _ in some(random):
        if random.random() < 0.25:
            text = "".join(_rearranged(random, text.splitlines(keepends=True)))
        else:
            text = "".join(_retyped(random, _TOKEN.findall(text) or [""], words))
    return text


def _rearranged[T](random: Random, items: list[T]) -> list[T]:
    if not items:
        return items
    first, other = random.randrange(len(items)), random.randrange(len(items))
    match random.randrange(7):
        case 0 | 1:
            del items[first]
        case 2 | 3:
            items.insert(other, items[first])
        case 4:
            items[first], items[other] = items[other], items[first]
        case 5:
            del items[first:other]
        case 6:
            del items[first:]
    return items


def _retyped(random: Random, tokens: list[str], words: Sequence[str]) -> list[str]:
    is_kind = random.choice((str.isdecimal, str.isdecimal, str.isidentifier, str.strip))
    places = [at for at, each in enumerate(tokens) if is_kind(each)] or [0]
    at, roll = random.choice(places), random.random()
    if roll < 0.6 and tokens[at].isdecimal():
        tokens[at] = "9" * 5000 if roll < 0.02 else str(_number(random, int(tokens[at][:20])))
    elif roll < 0.6:
        tokens[at] = tokens[random.choice(places)]
    elif roll < 0.72:
        tokens[at] = random.choice([*words, *_WORDS])
    elif roll < 0.85:
        tokens.insert(at + random.randrange(2), random.choice([*words, *_CHARACTERS]))
    elif roll < 0.9:
        (opening, closing), depth = random.choice(("()", "[]", "{}")), random.choice(_DEPTHS)
        tokens[at] = opening * depth + tokens[at] + closing * random.choice((0, depth))
    elif roll < 0.94:
        tokens[at] = "".join(tokens[at : at + random.randint(1, 3)])[:20] * 20_000
    else:
        _rearranged(random, tokens)
    return tokens


def _number(random: Random, near: float) -> float:
    if random.random() < 0.5:
        return random.choice((near + 1, near - 1, 2 * near, near // 2, 1000 * near, -near))
    return random.choice(_FLOATS if random.random() < 0.15 else _INTEGERS)


def mutated_tree(random: Random, tree: Any, words: Sequence[str] = ()) -> Any:
    tree = json.loads(json.dumps(tree))
    for _ in some(random):
        # Each field is as likely as another, however many rows have it.
        by_field: dict[tuple[str, ...], list[tuple[Any, Any]]] = {}
        for field, holder, key in _places(tree, ()):
            by_field.setdefault(field, []).append((holder, key))
        if not by_field:
            break
        fields = list(by_field.values())
        holder, key = random.choice(random.choice(fields))
        other, other_key = random.choice(random.choice(fields))
        roll = random.random()
        if roll < 0.8:
            holder[key] = _changed(random, holder[key], words)
        elif roll < 0.87:
            odd = (None, True, [], {}, [[]], "", *_FLOATS[-3:], other[other_key])
            holder[key] = json.loads(json.dumps(random.choice(odd)))
        elif roll < 0.94 or isinstance(holder, list):
            del holder[key]
        else:
            holder[mutated_text(random, key, words)] = holder.pop(key)
    return tree


def _places(tree: Any, field: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        inner = (*field, key if isinstance(key, str) else "")
        yield inner, tree, key
        if isinstance(tree[key], dict | list):
            yield from _places(tree[key], inner)


def _changed(random: Random, value: Any, words: Sequence[str]) -> Any:
    match value:
        case bool():
            return not value
        case float() if random.random() < 0.5:
            return random.choice(_FLOATS)
        case int() | float() | None:
            return _number(random, value or 0)
        case str() if random.random() < 0.4:
            return random.choice([*words, *_WORDS])
        case str():
            return mutated_text(random, value, words)
        case list():
            return _rearranged(random, value)
    return dict(_rearranged(random, list(value.items())))


def toml_text(table: dict[str, Any]) -> str:
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in table.items())


def _toml(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{_toml(key)} = {_toml(value[key])}" for key in value) + "}"
        case list():
            return "[" + ", ".join(map(_toml, value)) + "]"
        case float():
            return repr(value)
        case None:
            return "2026-01-01"
    return json.dumps(value, ensure_ascii=False)


def mutated_toml(random: Random, table: dict[str, Any], words: Sequence[str] = ()) -> str:
    if random.random() < 0.2:
        return mutated_text(random, toml_text(table), words)
    return toml_text(mutated_tree(random, table, words))


def mutated_json(random: Random, tree: Any, words: Sequence[str] = ()) -> str:
    if random.random() < 0.08:
        return mutated_text(random, json.dumps(tree, indent=0), words)
    return json.dumps(mutated_tree(random, tree, words))
