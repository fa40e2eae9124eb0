import numpy as np

from tests.emulator.conftest import FRAME


def test_a_long_chain_needs_no_more_room_than_a_short_one(device):
    def register_bytes(length):
        chain = "".join(f"add.u32 v{n + 1}, v{n}, 1;" for n in range(length))
        body = f".reg .b32 v<{length + 1}>; mov.u32 v0, 0; {chain} st.u32 [%mine], v{length}; ret;"
        return device.load(FRAME.format(before="", body=body)).program("k").register_bytes

    assert register_bytes(500) == register_bytes(5)


def test_values_outlive_the_temporaries_around_them(run):
    """r1 crosses blocks, r3 is set under a guard, and r5 is read from a lane that has left."""
    words = np.zeros(32, np.uint32)
    run(
        """add.u32 r0, %t, 1; add.u32 r1, r0, 100; setp.ge.u32 p0, %t, 16; @p0 bra END;
        add.u32 r2, %t, 7; add.u32 r4, r2, r2; setp.lt.u32 p1, %t, 8; @p1 mov.u32 r3, 1000;
        mov.u32 r5, 5; shfl.sync.idx.b32 r6, r5, 31, 31, 0xffff;
        add.u32 r7, r4, r3; add.u32 r8, r7, r6; add.u32 r9, r8, r1; st.global.u32 [%mine], r9;
        END: ret;""",
        words,
    )
    thread = np.arange(32)
    expected = 2 * (thread + 7) + 1000 * (thread < 8) + thread + 101
    assert words.tolist() == (expected * (thread < 16)).tolist()
