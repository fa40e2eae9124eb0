"""How much the device holds. It stands apart so that reading a profile needs no compiler."""

MAX_LIVE_BYTES = 1 << 37
