"""Reads the examples in the docs."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_shell(script, folder, **variables):
    """Runs it as in a clone, and gives what it prints. Every command must succeed."""
    if not (folder / "workloads").exists():
        (folder / "workloads").symlink_to(ROOT / "workloads")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | variables | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def labels(printed):
    """Each line up to its first figure."""
    return {re.split(r"\s\s+|\d", line.strip())[0] for line in printed.splitlines()}
