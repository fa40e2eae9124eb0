"""Turns a profiled kernel into a proxy's kernel."""

from synth.proxy.rewrite.variant import Changes, Variant, rewrite

__all__ = ["Changes", "Variant", "rewrite"]
