"""What a launch is taken to inherit."""

from synth.profile.history import ELSEWHERE, History, Span, merged

MIB = 1 << 20


def dense(low, high, written=False):
    return Span(low, high, written, traffic=high - low)


def test_an_upload_outlives_any_number_of_small_launches_and_what_they_wrote_adds_up():
    history = History()
    history.copied(0, MIB)
    for plane in range(200):
        low = 2 * MIB + 1024 * plane
        history.launched([dense(low, low + 1000, written=True)], None)
    upload, *later = history.events
    assert upload == (Span(0, MIB),)
    assert len(later) < 32
    assert 200 * 1000 <= sum(each.size for event in later for each in event) <= 200 * 1024


def test_a_buffer_that_is_read_again_is_dirty_only_if_no_cache_could_have_lost_it():
    def after(between):
        history = History()
        history.launched([dense(0, 4096, written=True)], None)
        history.copied(MIB, MIB + between)
        history.copied(0, 4096)
        return [[each.written for each in event] for event in history.events]

    assert after(4096) == [[False], [True]]
    assert after(8 * MIB) == [[True], [False], [False]]


def test_sparse_launches_displace_as_much_as_they_touch_and_no_more_than_they_span():
    def displaced(launches, call):
        history = History()
        history.copied(0, 8 * MIB)
        for _ in range(launches):
            history.launched([Span(0, 8 * MIB, written=True, traffic=MIB // 8)], call)
        upload, *later = history.events
        assert upload == (Span(0, 8 * MIB),)
        assert all(each.low >= ELSEWHERE and each.written for event in later for each in event)
        return sum(each.size for each in merged(each for event in later for each in event))

    assert displaced(16, "a call") == 2 * MIB
    assert displaced(1000, "a call") == 8 * MIB
    assert displaced(16, None) == 0
