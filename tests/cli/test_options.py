import pytest

import synth
from synth.cli import options
from synth.workflow import api


@pytest.mark.parametrize("text", ["0.02", "2%", "2.0%", "2e-2", ".02"])
def test_an_error_bound_is_a_fraction_or_a_percentage(text):
    assert options.error_bound(text) == 0.02


def test_the_defaults_are_the_apis():
    assert options.DEFAULT_GPU == api.DEFAULT_GPU
    assert options.DEFAULT_MAX_ERROR == api.DEFAULT_MAX_ERROR


def test_no_subpackage_shadows_a_call():
    assert synth.profile_program is api.profile
    assert all(callable(getattr(synth, name)) for name in synth.__all__)
