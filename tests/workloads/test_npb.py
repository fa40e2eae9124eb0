import subprocess
from pathlib import Path

import pytest

NPB = Path(__file__).parents[2] / "workloads" / "npb"


@pytest.mark.opencl
@pytest.mark.parametrize("name", ["ep", "cg", "mg", "ft", "is"])
def test_classes_s_and_w_give_the_official_values_on_another_opencl(name, tmp_path):
    build = ["gcc", "-O2", "-Wall", "-Werror", NPB / f"{name}.c", "-o", name, "-lOpenCL", "-lm"]
    subprocess.run(build, cwd=tmp_path, check=True)
    for size in "SW":
        printed = subprocess.check_output([f"./{name}", size], cwd=tmp_path, text=True)
        assert printed.endswith("\nPASSED\n")
