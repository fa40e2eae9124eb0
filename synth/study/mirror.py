"""A private likeness of the study's folder, so that jobs neither litter it nor share an output."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from synth.leftovers import scratch_folder
from synth.study.inputs import Inputs

_MOST_COPIED_BYTES = 64 << 20


@contextlib.contextmanager
def inside_mirror(inputs: Inputs) -> Iterator[None]:
    """Data files are copies, since one of them may be an earlier output. The rest are links."""
    copied = [each for each in inputs.data if each.stat().st_size <= _MOST_COPIED_BYTES]
    folders = {inputs.folder, *inputs.folder.parents}.union(*(each.parents for each in copied))
    with scratch_folder() as scratch:

        def mirrored(real: Path) -> Path:
            return scratch / real.relative_to(real.anchor)

        for folder in folders:
            mirrored(folder).mkdir(parents=True, exist_ok=True)
        for each in copied:
            shutil.copy(each, mirrored(each))
        for folder in folders:
            with contextlib.suppress(PermissionError):
                for each in folder.iterdir():
                    with contextlib.suppress(FileExistsError):
                        mirrored(each).symlink_to(each)
        with contextlib.chdir(mirrored(inputs.folder)):
            yield
