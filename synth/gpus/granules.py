"""The sizes that every machine shares. Compiled code may use nothing else from this package."""

WARP_SIZE = 32
SECTOR_BYTES = 32
LINE_BYTES = 128
