"""Keeps what was worked out about a part of a profile, for as long as that part lives."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, cast


def remembered[F: Callable[..., Any]](function: F) -> F:
    """Caches by the identity of the first argument, since hashing a profile would read all of it.

    The other arguments must follow from the first, and the result must not refer to it.
    """
    results: dict[int, Any] = {}

    @functools.wraps(function)
    def recall(part: object, *others: object) -> Any:
        if id(part) not in results:
            results[id(part)] = function(part, *others)
            weakref.finalize(part, results.pop, id(part), None)
        return results[id(part)]

    return cast(F, recall)
