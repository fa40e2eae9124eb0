"""How a command ended, as text or as one JSON object."""

import sys
from collections.abc import Callable
lazy import json

lazy from rich.console import RenderableType

lazy from synth.report.terminal import as_text
lazy from synth.workflow.results import Result

DONE, FAILED, WRONG_USAGE, NOT_MET = range(4)


class Outcome:
    """`reason` says why the status is not DONE."""

    # A dataclass would read these annotations, and so import the whole API for `--help`.
    def __init__(
        self,
        result: Result | None = None,
        view: Callable[[], RenderableType] | None = None,
        status: int = DONE,
        reason: str | None = None,
    ) -> None:
        self.result, self.view, self.status, self.reason = result, view, status, reason

    @staticmethod
    def failure(status: int, reason: str) -> Outcome:
        return Outcome(status=status, reason=reason)

    def print(self, as_json: bool) -> int:
        failed = self.status not in (DONE, NOT_MET)
        if as_json and (self.result or failed):
            fields = self.result.model_dump() if self.result else {}
            fields |= {"error": self.reason} if failed else {}
            print(json.dumps(fields, default=str))
        elif self.view:
            # A file's name may not be text in the terminal's encoding.
            sys.stdout.buffer.write(
                as_text(self.view(), sys.stdout).encode(sys.stdout.encoding, "backslashreplace")
            )
        sys.stdout.flush()
        if self.reason:
            print(f"synth: {'error: ' * failed}{self.reason}", file=sys.stderr)
        return self.status
