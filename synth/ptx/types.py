"""The scalar types of PTX."""

from typing import Literal, NamedTuple


class Type(NamedTuple):
    kind: Literal["u", "s", "f", "pred"]
    bits: int

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def is_signed(self) -> bool:
        return self.kind == "s"

    @property
    def unsigned(self) -> Type:
        return Type("u", self.bits)

    @property
    def wide(self) -> Type:
        return Type(self.kind, 2 * self.bits)

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def highest(self) -> int:
        return (1 << self.bits - self.is_signed) - 1


PRED = Type("pred", 1)
U32, S32, F32 = Type("u", 32), Type("s", 32), Type("f", 32)
U64, S64, F64 = Type("u", 64), Type("s", 64), Type("f", 64)

TYPES: dict[str, Type] = {
    "pred": PRED,
    "f32": F32,
    "f64": F64,
    **{f"{kind}{bits}": Type("u", bits) for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": Type("s", bits) for bits in (8, 16, 32, 64)},
}
"""The types that instructions compute in. Untyped bits behave as unsigned."""

NARROW_TYPES: dict[str, Type] = {
    **dict.fromkeys(("f16", "bf16", "e4m3x2", "e5m2x2"), TYPES["u16"]),
    **dict.fromkeys(("f16x2", "bf16x2", "tf32", "u16x2", "s16x2"), U32),
}
"""Narrow floats and pairs, with the bits that hold them. Only their meanings look inside."""

STORAGE_BITS: dict[str, int] = {
    **{name: type_.bits for name, type_ in TYPES.items()},
    **{"f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32},
}
"""The types that registers and variables can be declared with."""
