from synth.ptx.link import link
from synth.ptx.module import Module
from synth.timing.renaming import scoreboard_entries


def entries_for(body):
    text = f"""
        .version 7.0
        .target sm_75
        .address_size 64
        .visible .entry probe() {{ .reg .b32 %r<8>; .reg .pred %p<2>; {body} ret; }}
    """
    return scoreboard_entries(link(Module(text), "probe"), first=0)


def test_a_chain_of_temporaries_shares_one_entry():
    entries = entries_for("mov.u32 %r1, 1; add.u32 %r2, %r1, 1; add.u32 %r3, %r2, 1; bar.sync %r3;")
    assert (len(entries), set(entries.values())) == (3, {0})


def test_values_that_overlap_are_never_read_or_leave_their_block_keep_their_own():
    entries = entries_for("""
        mov.u32 %r1, 1; mov.u32 %r2, 2; mov.u32 %r3, 3; setp.eq.u32 %p1, %r2, 0; bra NEXT;
        NEXT: add.u32 %r4, %r1, 1;
    """)
    assert len(set(entries.values())) == len(entries) == 5
