"""Writes Accel-Sim's traces."""
