import pytest

from synth.gpus import blocks_per_sm, l1_bytes, load_gpu

GPU = load_gpu("rtx2060")


@pytest.mark.parametrize(
    ("threads", "registers", "shared_bytes", "blocks"),
    [
        pytest.param(32, 16, 0, 16, id="blocks"),
        pytest.param(256, 16, 0, 4, id="threads"),
        pytest.param(129, 16, 0, 6, id="whole warps"),
        pytest.param(128, 128, 0, 4, id="registers"),
        pytest.param(128, 73, 0, 6, id="registers in fours"),
        pytest.param(64, 16, 20_000, 3, id="shared memory"),
        pytest.param(64, 16, 49_153, 0, id="too much shared memory"),
        pytest.param(1024, 65, 0, 0, id="too many registers"),
        pytest.param(1025, 16, 0, 0, id="too many threads"),
    ],
)
def test_the_scarcest_resource_limits_the_blocks(threads, registers, shared_bytes, blocks):
    assert blocks_per_sm(GPU, threads, registers, shared_bytes) == blocks


def test_shared_memory_takes_the_smallest_carve_out_from_l1():
    assert [l1_bytes(GPU, used) for used in (0, 32_768, 32_769)] == [65_536, 65_536, 32_768]
