"""How long work reports on itself."""

from collections.abc import Callable

type OnProgress = Callable[[str, int, int | None], None]
"""Is given a stage, the thread instructions that it has run, and its total if that is known.
It may be called from another thread."""


def stage(
    on_progress: OnProgress | None, name: str, total: int | None = None
) -> Callable[[int], None]:
    done = 0

    def advance(instructions: int) -> None:
        nonlocal done
        done += instructions
        if on_progress:
            on_progress(name, done, total)

    advance(0)
    return advance
