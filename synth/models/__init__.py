"""Analytical models, which work from a profile and a machine alone."""
