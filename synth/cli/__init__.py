"""The `synth` command. It alone prints and exits."""

from synth.cli.entry import main

__all__ = ["main"]
