import json
import subprocess
import sys
from pathlib import Path

import pytest

SYNTH = Path(sys.executable).with_name("synth")
WORKLOADS = Path(__file__).parents[2] / "workloads"
PROGRAMS = Path(__file__).parent / "programs"


class Ran(subprocess.CompletedProcess):
    @property
    def json(self):
        """Fails unless standard output is one object and nothing else."""
        fields = json.loads(self.stdout)
        assert isinstance(fields, dict)
        return fields


def run_synth(*arguments, status=0, **options):
    ran = subprocess.run(
        [SYNTH, *arguments], capture_output=True, text=True, timeout=600, **options
    )
    assert "Traceback" not in ran.stderr, ran.stderr
    assert ran.returncode == status, ran.stderr
    return Ran(ran.args, ran.returncode, ran.stdout, ran.stderr)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="session")
def shrunk(tmp_path_factory):
    """The folder of a proxy that meets its bound, and what `shrink --json` printed."""
    folder = tmp_path_factory.mktemp("shrunk") / "mini"
    source = WORKLOADS / "matmul_tiled.cu"
    return folder, run_synth(
        "shrink", source, "-o", folder, "--max-error=20%", "--json", "--", "192"
    )


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """A built program, whose argument picks what it does."""
    program = tmp_path_factory.mktemp("cases") / "cases"
    run_synth("cc", PROGRAMS / "cases.cu", "-o", program)
    return program
