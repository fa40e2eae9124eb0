import re

import pytest

import synth
from synth.errors import UsageError
from synth.report import units
from synth.report.extent import ROWS, Extent
from synth.report.profile import profiled_view, shown_view


@pytest.fixture
def shown(profile, printed):
    def shown(kernel=None, stratum=None, **extent):
        result = synth.show(profile, kernel=kernel, stratum=stratum)
        return printed(shown_view(result, Extent(**extent)))

    return shown


def test_kernels_have_their_source_names_and_the_heaviest_is_first(profile):
    names = [each.name for each in synth.show(profile).kernels]
    assert names == ["nested", "triangle", "demo::strided<4>", "f"]


def test_a_whole_name_wins_over_a_part_of_a_signature(profile):
    assert [each.name for each in synth.show(profile, kernel="f").kernels] == ["f"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"kernel": "absent"}, "the profile has .*triangle"),
        ({"stratum": 0}, "choose one of"),
        ({"kernel": "nested", "stratum": 2}, "its last is 1"),
        ({"kernel": "nested", "stratum": -1}, "its last is 1"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(profile, choice, message):
    with pytest.raises(UsageError, match=message):
        synth.show(profile, **choice)


def test_strides_sectors_and_bank_conflicts(shown):
    text = shown("strided")
    assert "void demo::strided<4>(float*) grid (1, 1, 1), block (32, 1, 1)" in text
    assert "Static shared memory 512 B" in text
    assert "patterns.cu:5 ld.global.f32 1 32/-/- 32\n" in text.replace(".b32", ".f32")
    assert "patterns.cu:5 st.shared.f32 1 16/-/- 3\n" in text.replace(".b32", ".f32")


def test_trips_divergence_and_steering(shown):
    text = shown("triangle")
    assert "a thread 3 2 (75.0%), 6 (25.0%)" in text
    assert "a warp 6 6 (100%)" in text
    assert re.search(r"bra B\d+ 6 66.7% 16.7% 8\n", text)
    assert "trip count patterns.cu:14 varies by thread" in text


def test_the_default_says_what_it_leaves_out(shown):
    brief, whole = shown(), shown(everything=True)
    assert "1 more kernel" in brief
    assert [text.count("Static traits") for text in (brief, whole)] == [3, 4]
    assert [text.count("nested, stratum") for text in (brief, whole)] == [1, 2]
    assert "nested, stratum 0 grid (1, 1, 1)" in shown("nested", 0)


def test_a_long_table_keeps_its_heaviest_rows_in_order(printed):
    rows = [(n, [str(n)]) for n in range(ROWS + 2)]
    *kept, remark = printed(Extent().table([""], rows)).splitlines()
    assert kept == [str(n) for n in range(2, ROWS + 2)]
    assert "2 lighter rows" in remark


def test_the_listing_has_each_instruction_that_ran(shown, profile):
    (kernel,) = synth.show(profile, kernel="f").kernels
    text = shown("f", listing=True)
    assert all(str(each) in text for each in kernel.profile.code.body)


def test_user_text_is_not_markup(profiled, printed):
    name = "[bold]a[/x]:smile:.cu"
    profile = profiled.profile.model_copy(update={"program": name})
    result = profiled.model_copy(update={"profile": profile, "notes": (name,)})
    assert printed(profiled_view(result)).count(name) == 2


def test_numbers():
    counts = [units.count(n) for n in (99_999, 100_000, 999_600, 1_060_000_000)]
    assert counts == ["99,999", "100 k", "1.00 M", "1.06 G"]
    shares = [units.share(n, 10_000) for n in (0, 1, 2500, 9999, 10_000)]
    assert shares == ["0%", "<0.1%", "25.0%", ">99.9%", "100%"]
    assert [units.size(n) for n in (1023, 1536, 1 << 30)] == ["1,023 B", "1.5 KiB", "1 GiB"]
