"""What `synth doctor` found."""

from rich.console import Group

from synth.report.terminal import section, table
from synth.workflow.tools import Diagnosed, Prerequisite


def diagnosed_view(result: Diagnosed) -> Group:
    rows = (
        (each.name, _state(each), each.version or "", each.purpose, each.detail)
        for each in result.checks
    )
    remedies = [(each.name, each.remedy) for each in result.checks if not each.found]
    return Group(
        table(("Part", "State", "Version", "Purpose", "Detail"), rows),
        *([section("To get what is missing", table(("", ""), remedies))] if remedies else []),
    )


def _state(check: Prerequisite) -> str:
    if check.found:
        return "found"
    return "MISSING" if check.required else "missing (optional)"
