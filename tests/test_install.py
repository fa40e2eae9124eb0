"""A wheel must hold the files that are not Python, which a checkout finds anyway."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_the_templates_grammar_presets_and_type_marker(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    (path,) = tmp_path.glob("kernel_synth-*.whl")
    with zipfile.ZipFile(path) as wheel:
        names = set(wheel.namelist())
    templates = {f"synth/{each.relative_to(ROOT)}" for each in ROOT.glob("templates/**/*.j2")}
    assert "synth/templates/proxy/proxy.cu.j2" in templates
    assert templates <= names
    assert {"synth/ptx/grammar.lark", "synth/gpus/presets/rtx2060.toml", "synth/py.typed"} <= names
    assert all(each.startswith(("synth/", "kernel_synth-")) for each in names)
