"""The inputs and the commands that `speed.py` times."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SIZES = ("small", "usual", "tenfold")


@dataclass(frozen=True)
class Case:
    source: str
    sizes: tuple[int, int, int]
    """The last has ten times the instructions of the one before, or of the awkward thing."""
    macro: str | None = None
    """It takes the size, if the program's argument does not."""


CASES = {
    "matmul_tiled": Case("workloads/matmul_tiled.cu", (56, 282, 608)),
    "saxpy": Case("workloads/saxpy.cu", (50_000, 5_200_000, 52_000_000)),
    "bfs": Case("workloads/bfs.cu", (6000, 300_000, 3_000_000)),
    "launches": Case("benchmarks/shapes.cu", (1000, 10_000, 100_000), "LAUNCHES"),
    "instructions": Case("benchmarks/shapes.cu", (200, 2000, 20_000), "INSTRUCTIONS"),
    "kernels": Case("benchmarks/shapes.cu", (5, 50, 500), "KERNELS"),
    "trips": Case("benchmarks/shapes.cu", (10**6, 10**8, 10**9), "TRIPS"),
    "megabytes": Case("benchmarks/shapes.cu", (40, 400, 4000), "MEGABYTES"),
}


@dataclass(frozen=True)
class Command:
    """Files are named from a case's own folder."""

    words: list[str]
    call: str | None = None
    """The same in the API."""
    args: list[Any] = field(default_factory=list)
    keywords: dict[str, Any] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    """The commands whose output it reads."""


WITHOUT_INPUT = {
    "help": Command(["--help"]),
    "gpus": Command(["gpus"], "list_gpus"),
    "doctor": Command(["doctor"], "doctor"),
}


def commands(case: Case, size: int) -> dict[str, Command]:
    defines, args = ([f"-D{case.macro}={size}"], []) if case.macro else ([], [str(size)])
    build = [str(ROOT / case.source), *defines, "-o", "program"]

    def on_program(name: str, call: str, *words: str, needs: str = "cc") -> Command:
        paths = [each for each in words if each != "-o"]
        command = [name, "program", *words, "--", *args]
        return Command(command, call, ["program", *paths], {"args": args}, (needs,))

    def on_files(name: str, *words: str, needs: str = "profile") -> Command:
        return Command([name, *words], name, [w for w in words if w != "-o"], needs=(needs,))

    stored, model = "profile.json", {"model": "mwp-cwp"}
    return {
        "cc": Command(["cc", *build], "cc", [build]),
        "profile": on_program("profile", "profile_program", "-o", stored),
        "show": on_files("show", stored),
        "predict": on_files("predict", stored),
        "mwp-cwp": Command(
            ["predict", stored, "--model", "mwp-cwp"], "predict", [stored], model, ("profile",)
        ),
        "corun": Command(["corun", stored, stored], "corun", [[stored] * 2], needs=("profile",)),
        "synthesize": on_files("synthesize", stored, "-o", "synthesized"),
        "simulate": on_program("simulate", "simulate"),
        "shrink": on_program("shrink", "shrink", "-o", "mini"),
        "score": on_program("score", "score", "mini", needs="shrink"),
        "trace": on_files("trace", "mini", needs="shrink"),
        "estimate": on_files("estimate", "mini", "proxy.log", needs="shrink"),
        "study": Command(
            ["study", "study.toml", "-o", "studied", "-j", "1"],
            "run_study",
            ["study.toml", "studied"],
            {"jobs": 1},
            ("cc",),
        ),
    }
