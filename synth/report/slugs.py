"""Names for files and anchors, from text that may hold anything."""

import itertools
import re

_LONGEST = 80


class Slugs:
    """Gives a different name at each call, whether or not the file system tells case apart."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def __call__(self, text: str) -> str:
        stem = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:_LONGEST].strip("-") or "unnamed"
        names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        self._taken.add(name := next(each for each in names if each not in self._taken))
        return name
