"""A folder that looks like the current one to a program, and takes GPGPU-Sim's litter."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from synth.gpus.config import CONFIG_NAME, config_file
from synth.gpus.config.syntax import read_options

# What GPGPU-Sim writes. Through a link, it would overwrite what an earlier run left.
_LITTER = re.compile(
    r".*\.sm_\w+\.ptx(as)?|_(app_cuda_version|cuobjdump|ptx|temp_ptx)\w*|checkpoint_files"
    r"|gpgpu_inst_stats\.txt|(gpgpusim|accelwattch)_(power|visualizer).*|gpgpusim\.config"
)


def make_run_folder(scratch: Path, config: Path, overrides: Mapping[str, object]) -> Path:
    """Mirrors the current folder and those above it with links, so that `../data` is found too."""
    source = config_file(config).absolute()
    text = config_text(source, overrides)
    here = Path.cwd()
    folder = scratch / here.relative_to(here.anchor)
    folder.mkdir(parents=True)
    # The config names its interconnect and power files relative to where the program runs.
    named = {word.partition("/")[0] for word in text.replace('"', " ").split()}
    _link(folder, (each for each in _entries(source.parent) if each.name in named))
    for real in (here, *here.parents):
        _link(scratch / real.relative_to(real.anchor), _entries(real))
    _link(folder, (each for each in _entries(source.parent) if each.suffix in (".icnt", ".xml")))
    (folder / CONFIG_NAME).write_text(text)
    return folder


def config_text(config: Path, overrides: Mapping[str, object]) -> str:
    """With its includes in place, since one of them may be named as the file that we write."""
    settings = [(each.key, each.value) for each in read_options(config)]
    settings += [(f"-{name.removeprefix('-')}", str(value)) for name, value in overrides.items()]
    return "".join(
        f'{name} "{value}"\n' if " " in value else f"{name} {value}\n" for name, value in settings
    )


def _entries(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(PermissionError):
        yield from (each for each in folder.iterdir() if not _LITTER.fullmatch(each.name))


def _link(folder: Path, targets: Iterator[Path]) -> None:
    for target in targets:
        with contextlib.suppress(FileExistsError):
            (folder / target.name).symlink_to(target)
