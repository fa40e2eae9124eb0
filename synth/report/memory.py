"""A stratum's use of memory, by instruction."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from rich.console import Group

from synth.profile.schema import Access, KernelProfile, Stratum
from synth.report.control_flow import first_and_more
from synth.report.extent import Extent, WeightedRow
from synth.report.terminal import remark, section
from synth.report.units import count, ratio, share, size

_FIRST_COLUMNS = ("PC", "Source", "Instruction", ">Warp\nrequests")
_STRIDES = ">Stride by lane\n/trip/block"


def memory_sections(kernel: KernelProfile, stratum: Stratum, extent: Extent) -> Iterator[Group]:
    in_sectors = [each for each in stratum.accesses if each.sectors]
    in_banks = [each for each in stratum.accesses if each.bank_passes]
    others = [each for each in stratum.accesses if not each.sectors and not each.bank_passes]
    if groups := _alike(kernel, in_sectors, extent):
        columns = (*_FIRST_COLUMNS, _STRIDES, ">Sectors a\nrequest")
        yield section(
            "Device memory: requests",
            extent.table(columns, _rows(kernel, groups, _sectors)),
            remark("Strides are in bytes, and `-` is none. `PC +n` sums n more that are alike."),
        )
        locality = (*_FIRST_COLUMNS[:3], ">Footprint\na launch", ">Reused", ">Median\ndistance")
        rows: list[WeightedRow] = [
            (weight, (*cells[:3], *_locality(group, stratum.launches)))
            for group, (weight, cells) in zip(groups, _rows(kernel, groups, _sectors), strict=True)
        ]
        yield section(
            "Device memory: footprint and reuse",
            extent.table(locality, rows),
            remark("Estimated from sampled sectors. A footprint is what it touches first."),
        )
    if groups := _alike(kernel, in_banks, extent):
        columns = (*_FIRST_COLUMNS, _STRIDES, ">Bank conflicts\na request")
        yield section("Shared memory", extent.table(columns, _rows(kernel, groups, _conflicts)))
    if groups := _alike(kernel, others, extent):
        rows = _rows(kernel, groups, lambda _: ())
        yield section("Other memory", extent.table((*_FIRST_COLUMNS, _STRIDES), rows))


def _alike(kernel: KernelProfile, accesses: Sequence[Access], extent: Extent) -> list[list[Access]]:
    """Unrolling makes many copies of an access, which would crowd out the others."""
    groups: dict[object, list[Access]] = defaultdict(list)
    for each in accesses:
        traits = (
            kernel.source_lines[each.pc],
            kernel.code.body[each.pc].mnemonic,
            _strides(each),
            round((each.sectors + each.bank_passes) / each.requests),
        )
        groups[each.pc if extent.everything else traits].append(each)
    return [*groups.values()]


def _rows(
    kernel: KernelProfile,
    groups: list[list[Access]],
    last_cells: Callable[[list[Access]], tuple[str, ...]],
) -> list[WeightedRow]:
    return [
        (
            sum(max(each.requests, each.sectors, each.bank_passes) for each in group),
            (
                first_and_more([each.pc for each in group]),
                kernel.source_lines[group[0].pc],
                kernel.code.body[group[0].pc].mnemonic,
                count(_requests(group)),
                _strides(group[0]),
                *last_cells(group),
            ),
        )
        for group in groups
    ]


def _requests(group: list[Access]) -> int:
    return sum(each.requests for each in group)


def _strides(access: Access) -> str:
    strides = access.lane_stride, access.trip_stride, access.block_stride
    return "/".join("-" if each is None else str(each) for each in strides)


def _sectors(group: list[Access]) -> tuple[str]:
    return (ratio(sum(each.sectors for each in group), _requests(group)),)


def _conflicts(group: list[Access]) -> tuple[str]:
    return (
        ratio(sum(max(each.bank_passes - each.requests, 0) for each in group), _requests(group)),
    )


def _locality(group: list[Access], launches: int) -> tuple[str, str, str]:
    buckets = [sum(bucket) for bucket in zip(*(each.reuse for each in group), strict=False)]
    reused, seen, median = sum(buckets[:-1]), 0, "-"
    for power, sectors in enumerate(buckets[:-1]):
        seen += sectors
        if 0 < reused <= 2 * seen:
            median = f"<{size(1024 << power)}"
            break
    footprint = sum(each.footprint_bytes for each in group) / launches
    return size(footprint), share(reused, sum(buckets)), median
