"""A folder that looks like the current one to a program, and takes GPGPU-Sim's litter."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from synth.errors import MachineError

CONFIG_NAME = "gpgpusim.config"

# What GPGPU-Sim writes. Through a link, it would overwrite what an earlier run left.
_LITTER = re.compile(
    r".*\.sm_\w+\.ptx(as)?|_(app_cuda_version|cuobjdump|ptx|temp_ptx)\w*|checkpoint_files"
    r"|gpgpu_inst_stats\.txt|(gpgpusim|accelwattch)_(power|visualizer).*|gpgpusim\.config"
)


def config_file(config: Path) -> Path:
    return config / CONFIG_NAME if config.is_dir() else config


def make_run_folder(scratch: Path, config: Path, overrides: Mapping[str, object]) -> Path:
    """Mirrors the current folder and those above it with links, so that `../data` is found too."""
    source = config_file(config).absolute()
    text = _config_text(source, source.parent)
    here = Path.cwd()
    folder = scratch / here.relative_to(here.anchor)
    folder.mkdir(parents=True)
    # The config names its interconnect and power files relative to where the program runs.
    named = {word.partition("/")[0] for word in text.replace('"', " ").split()}
    _link(folder, (each for each in _entries(source.parent) if each.name in named))
    for real in (here, *here.parents):
        _link(scratch / real.relative_to(real.anchor), _entries(real))
    _link(folder, (each for each in _entries(source.parent) if each.suffix in (".icnt", ".xml")))
    added = "".join(
        f"-{name.removeprefix('-')} {_quoted(str(value))}\n" for name, value in overrides.items()
    )
    (folder / CONFIG_NAME).write_text(f"{text}\n{added}", errors="surrogateescape")
    return folder


def _config_text(path: Path, folder: Path, including: tuple[Path, ...] = ()) -> str:
    """With its includes in place, since one of them may be named as the file that we write."""
    if path in including:
        raise MachineError(f"{path} includes itself")
    try:
        text = re.sub(r"#.*", "", path.read_text(errors="surrogateescape"))
    except OSError as error:
        raise MachineError(f"cannot read the config {path}: {error.strerror}") from None
    return re.sub(
        r'(?<!\S)-config\s+(?:"(.*?)"|(\S+))',
        lambda found: _config_text(folder / (found[1] or found[2]), folder, (*including, path)),
        text,
    )


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"\S+", value) else f'"{value}"'


def _entries(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(PermissionError):
        yield from (each for each in folder.iterdir() if not _LITTER.fullmatch(each.name))


def _link(folder: Path, targets: Iterator[Path]) -> None:
    for target in targets:
        with contextlib.suppress(FileExistsError):
            (folder / target.name).symlink_to(target)
