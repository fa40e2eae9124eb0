import itertools

import pytest

import synth
from synth.errors import UsageError
from synth.report.diagram import diagram
from synth.report.drawing import draw


@pytest.fixture
def nested(profile):
    return synth.show(profile, kernel="nested")


def test_only_the_edges_that_close_loops_go_up_and_the_outer_is_further_out(nested):
    drawn = diagram(nested.kernels[0])
    upward = sorted((each.target, each.lane) for each in drawn.arrows if each.target <= each.source)
    assert [lane for _, lane in upward] == [2, 1]
    labels = [drawn.boxes[row].loop.splitlines()[0] for row, _ in upward]
    assert labels == ["loop: 9 trips a thread", "loop: 5 trips a thread"]
    assert drawn.boxes[-1].lines == ("exit",)
    assert any(each.diverges for each in drawn.boxes)


def test_edges_in_one_lane_do_not_overlap(profile):
    for kernel in synth.show(profile).kernels:
        for a, b in itertools.combinations(diagram(kernel).arrows, 2):
            first, second = sorted(sorted((each.source, each.target)) for each in (a, b))
            assert a.lane != b.lane or first[1] <= second[0]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_each_format_is_written_and_repeats(nested, tmp_path, suffix, start):
    first, second = (tmp_path / f"{name}.{suffix}" for name in "ab")
    draw(nested, first)
    draw(nested, second)
    assert first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()


def test_dot_has_every_edge(nested, tmp_path):
    (kernel,) = nested.kernels
    draw(nested, tmp_path / "graph.dot")
    edges = kernel.profile.strata[kernel.strata[0]].edges
    assert (tmp_path / "graph.dot").read_text().count(" -> ") == len(edges)


def test_another_format_is_refused(nested, tmp_path):
    with pytest.raises(UsageError, match=r"\.svg"):
        draw(nested, tmp_path / "graph.bmp")
