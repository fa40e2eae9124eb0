"""Makes a miniature proxy from a profile."""
