import itertools
import math
import random

import pytest

from synth.study.agreement import kendall_tau, ranks


def test_orders_that_agree_are_reversed_or_swap_one_pair():
    assert kendall_tau([1, 2, 3, 4], [10, 20, 30, 40]) == 1
    assert kendall_tau([1, 2, 3, 4], [4, 3, 2, 1]) == -1
    assert kendall_tau([1, 2, 3, 4], [1, 3, 2, 4]) == pytest.approx(4 / 6)


def test_differences_under_one_percent_are_ties():
    assert kendall_tau([100, 100.9, 200], [100.9, 100, 200]) == 1
    assert kendall_tau([100, 101.1, 200], [101.1, 100, 200]) == pytest.approx(1 / 3)
    assert kendall_tau([100, 100.5], [1, 2]) is None
    assert kendall_tau([1, 2], [100, 100.5]) == 0
    assert ranks([200, 100.9, 100, 102]) == [4, 1, 1, 3]


def test_many_machines_give_what_the_definition_does():
    generator = random.Random(1)
    first = [generator.uniform(1, 1.3) for _ in range(300)]
    second = [each * generator.uniform(1, 1.1) for each in first]

    def signs(times):
        pairs = itertools.combinations(times, 2)
        return [(max(a, b) / min(a, b) >= 1.01) * (1 if a > b else -1) for a, b in pairs]

    a, b = signs(first), signs(second)
    expected = math.sumprod(a, b) / math.sqrt(math.sumprod(a, a) * math.sumprod(b, b))
    assert kendall_tau(first, second) == pytest.approx(expected)
