"""What clang's metadata says of each kernel and its arguments."""

import enum
import re
from dataclasses import dataclass

_NODE = re.compile(r"^!(\d+) = !\{(.*)\}$", re.MULTILINE)
_KERNEL = re.compile(r'^define [^@]*@"?([^("]+)"?\((.* !kernel_arg_addr_space .*)$', re.MULTILINE)


class Space(enum.IntEnum):
    """Numbered as in the metadata."""

    PRIVATE = 0
    GLOBAL = 1
    CONSTANT = 2
    LOCAL = 3


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    base_type: str
    """With its typedefs resolved."""
    space: Space
    access: str
    qualifiers: tuple[str, ...]

    @property
    def is_image(self) -> bool:
        return re.fullmatch(r"sampler_t|image\dd\w*_t", self.base_type) is not None


@dataclass(frozen=True)
class Signature:
    name: str
    arguments: tuple[Argument, ...]
    required_block: tuple[int, ...] | None


def signatures(ir: str) -> dict[str, Signature]:
    nodes = dict(_NODE.findall(ir))
    return {name: _signature(name, heading, nodes) for name, heading in _KERNEL.findall(ir)}


def _signature(name: str, heading: str, nodes: dict[str, str]) -> Signature:
    attached = {key: nodes.get(node, "") for key, node in re.findall(r"!(\w+) !(\d+)", heading)}

    def numbers(key: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"i32 (\d+)", attached.get(key, ""))))

    keys = ("name", "type", "base_type", "access_qual", "type_qual")
    texts = (re.findall(r'!"([^"]*)"', attached.get(f"kernel_arg_{key}", "")) for key in keys)
    arguments = (
        Argument(label, type_, base, Space(space), access, tuple(qualifiers.split()))
        for space, label, type_, base, access, qualifiers in zip(
            numbers("kernel_arg_addr_space"), *texts, strict=True
        )
    )
    return Signature(name, tuple(arguments), numbers("reqd_work_group_size") or None)
