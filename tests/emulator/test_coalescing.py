from collections import Counter

import numba
import numpy as np
import pytest

from synth.emulator.coalescing import bank_conflicts, sectors_of

ALL = 0xFFFF_FFFF
LANE = np.arange(32)


@numba.njit
def measure(addresses, mask, size):
    out = np.zeros(32, np.int64)
    return out[: sectors_of(addresses, mask, out)], bank_conflicts(addresses, mask, size)


@pytest.mark.parametrize(
    ("stride", "sectors", "passes"), [(0, 1, 1), (1, 4, 1), (2, 8, 2), (32, 32, 32), (33, 32, 1)]
)
def test_float_strides(stride, sectors, passes):
    found, conflicts = measure(0xC000_0000 + 4 * stride * LANE, ALL, 4)
    assert (len(found), conflicts) == (sectors, passes)


def test_any_addresses_and_lanes():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        addresses = 2 ** rng.integers(20, 38) + 4 * rng.integers(0, 2 ** rng.integers(1, 14), 32)
        addresses = np.sort(addresses) if rng.random() < 0.3 else addresses
        mask = int(rng.choice([ALL, 0, rng.integers(ALL)]))
        used = [int(addresses[lane]) for lane in LANE if mask >> lane & 1]
        banks = Counter(word % 32 for word in {each // 4 for each in used})
        sectors, passes = measure(addresses, mask, 4)
        assert sectors.tolist() == list(dict.fromkeys(each // 32 for each in used))
        assert passes == max(banks.values(), default=0)
