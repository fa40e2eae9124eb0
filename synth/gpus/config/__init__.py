"""Reads a machine from a user's `gpgpusim.config`."""

from pathlib import Path

from synth.gpus.config.options import Options
from synth.gpus.config.translation import translate
from synth.gpus.description import Description

CONFIG_NAME = "gpgpusim.config"


def config_file(config: Path) -> Path:
    return config / CONFIG_NAME if config.is_dir() else config


def load_config(path: Path) -> Description:
    # Every machine's file has the same name, so its folder tells them apart.
    folder = path.resolve().parent.name
    return translate(Options(path), folder if path.name == CONFIG_NAME and folder else path.stem)
