"""Writes random kernels whose results are defined, in the dialect of `dialects.h`.

Integers wrap as unsigned, divisors and shifts are kept in range, floats are clamped to be finite,
shared words have one writer between barriers, and atomics commute.
"""

from random import Random

DATA_WORDS = 256
TOTALS = 16
MOST_THREADS = 128

_BITS = {"uchar": 8, "signed char": 8, "ushort": 16, "short": 16}
_BITS |= {"uint": 32, "int": 32, "ulong": 64, "long": 64}
_VARIABLES = {f"v{n}": type_ for n, type_ in enumerate([*_BITS, "uint", "float", "double"])}
_RELATIONS = ("<", "<=", ">", ">=", "==", "!=")
_ATOMICS = ("atomic_add", "atomic_min", "atomic_max", "atomic_xor")

RESULTS = len(_VARIABLES)
"""Each thread's, as the bits of integers and then one float and one double, both as doubles."""


class KernelWriter:
    def __init__(self, random: Random) -> None:
        self.random = random
        self._counters: list[str] = []
        self._tile_is_readable = False

    def kernel(self, name: str) -> str:
        random = self.random
        starts = [f"{type_} {each} = {self._start(type_)};" for each, type_ in _VARIABLES.items()]
        parts = [self._cooperation() for _ in range(random.choice((0, 0, 1, 1, 1, 2)))]
        # A thread may leave only once no barrier is left.
        parts.append(self._block(2, may_leave=True, statements=3))
        stores = [
            f"{'results' if type_ in _BITS else '((GLOBAL double *)results)'}"
            f"[me * {RESULTS} + {n}] = {each};"
            for n, (each, type_) in enumerate(_VARIABLES.items())
        ]
        return "\n".join(
            [
                f"KERNEL {name}(GLOBAL const uint *data, GLOBAL ulong *results,",
                "GLOBAL uint *totals, uint n) {",
                f"SHARED uint tile[{MOST_THREADS}]; SHARED uint sums[4];",
                f"uint me = BLOCK * THREADS + THREAD, first = data[me % {DATA_WORDS}], own[8];",
                "for (uint i = 0; i < 8; i++) own[i] = me * i + n;",
                *(*starts, *parts, *stores, "}"),
            ]
        )

    def _start(self, type_: str) -> str:
        word = f"(first >> {self.random.randrange(9)})"
        if type_ not in _BITS:
            return f"({type_})(int){word} / 65536"
        return f"({type_})({self.random.choice((word, f'{word} * 0x9E3779B97F4A7C15ul', 'me'))})"

    def _cooperation(self) -> str:
        """Every thread of a block meets each barrier."""
        self._tile_is_readable = False
        before = f"{self._block(1, statements=1)} tile[THREAD] = {self._integer('uint', 2)};"
        update = (
            f"{self.random.choice(_ATOMICS)}(sums + {self._index(4)}, {self._unsigned(32, 1)});"
        )
        self._tile_is_readable = True
        after = f"{self._block(1, statements=1)} v4 += sums[THREAD % 4];"
        self._tile_is_readable = False
        body = f"{before}\nif (THREAD < 4) sums[THREAD] = n; BARRIER;\n{update} BARRIER;\n{after}"
        trips = self.random.choice(("1", "1", "3", "data[BLOCK] % 3 + 1"))
        return f"for (uint round = 0; round < {trips}; round++) {{\n{body} BARRIER;\n}}"

    def _block(self, depth: int, may_leave: bool = False, statements: int = 0) -> str:
        count = statements or self.random.randint(1, 2)
        return "\n".join(self._statement(depth, may_leave) for _ in range(count))

    def _statement(self, depth: int, may_leave: bool) -> str:
        random = self.random

        def inner() -> str:
            return f"{{\n{self._block(depth - 1, may_leave)}\n}}"

        match random.randrange(14 if depth else 8):
            case 0:
                return f"own[{self._index(8)}] = {self._integer('uint', 2)};"
            case 1:
                kind = random.randrange(len(_ATOMICS))
                place = f"totals + {4 * kind} + {self._index(4)}"
                return f"{_ATOMICS[kind]}({place}, {self._integer('uint', 1)});"
            case 2 if self._counters:
                return f"if ({self._condition(1)}) {random.choice(('break', 'continue'))};"
            case 3 if may_leave:
                return f"if ({self._index(8)} == 3) {{ results[me * {RESULTS}] = v4; return; }}"
            case 8 | 9:
                otherwise = f" else {inner()}" if random.random() < 0.5 else ""
                return f"if ({self._condition(2)}) {inner()}{otherwise}"
            case 10:
                cases = " ".join(f"case {n}: {inner()} {'break;' * (n % 2)}" for n in range(3))
                return f"switch ({self._index(4)}) {{ {cases} }}"
            case 11 | 12 | 13:
                most = 6 if self._counters else 40
                trips = random.choice((random.randint(1, most), f"n % {most}", self._index(most)))
                self._counters.append(i := f"i{len(self._counters)}")
                body = inner()
                self._counters.pop()
                # Compilers would unroll most of these loops away.
                pragma = '_Pragma("nounroll") ' * (random.random() < 0.8)
                return f"{pragma}for (uint {i} = 0, end = {trips}; {i} < end; {i}++) {body}"
        name, type_ = random.choice(list(_VARIABLES.items()))
        if type_ in _BITS:
            return f"{name} ^= {self._integer(type_, 2)};"
        return f"{name} = {self._clamped(type_, 2)};"

    def _index(self, count: int | str) -> str:
        return f"{self._unsigned(32, 1)} % {count}"

    def _condition(self, depth: int) -> str:
        random = self.random
        if depth > 1 and random.random() < 0.3:
            joint = random.choice(("&&", "||"))
            return f"({self._condition(depth - 1)} {joint} {self._condition(depth - 1)})"
        type_ = random.choice(list(_VARIABLES.values()))
        value = self._integer if type_ in _BITS else self._float
        return f"({value(type_, 1)} {random.choice(_RELATIONS)} {value(type_, 0)})"

    def _unsigned(self, bits: int, depth: int) -> str:
        """A value of any integer type, widened or cut to these bits."""
        value = self._integer(self.random.choice(list(_BITS)), depth)
        return f"({'ulong' if bits == 64 else 'uint'}){value}"

    def _integer(self, type_: str, depth: int) -> str:
        return f"({type_})({self._operation(type_, depth - 1) if depth else self._leaf()})"

    def _leaf(self) -> str:
        random = self.random
        if random.random() < 0.25:
            bits = random.choice((3, 8, 16, 32, 64))
            return f"{random.choice((random.getrandbits(bits), 2**bits - 1, 2**bits // 2))}ul"
        integers = [name for name, type_ in _VARIABLES.items() if type_ in _BITS]
        return random.choice([*integers, *self._counters * 3, "me", "THREAD", "BLOCK", "n"])

    def _operation(self, type_: str, depth: int) -> str:
        random, bits = self.random, max(_BITS[type_], 32)
        a, b = self._unsigned(bits, depth), self._unsigned(bits, random.randint(0, depth))
        typed, other = f"({type_}){a}", f"({type_}){b}"
        match random.randrange(16):
            case 0:
                divisor = f"(({type_})({b} & {2 ** (_BITS[type_] - 1) - 1}ul) | 1)"
                return f"{typed} {random.choice('/%')} {random.choice((divisor, 3, 7, 16))}"
            case 1:
                return random.choice((f"{a} << ", f"{typed} >> ")) + f"({b} % {bits})"
            case 2:
                return f"{typed} {random.choice('<>')} {other} ? {typed} : {other}"
            case 3:
                return random.choice((f"ONES_{bits}({a})", f"ZEROS_{bits}({a})", f"~{a}", f"-{a}"))
            case 4:
                return random.choice((f"HIGH_{bits}({a}, {b})", f"mixed({a}, {b})"))
            case 5:
                return f"{self._condition(1)} ? {a} : {b}"
            case 6:
                return f"(long){self._clamped(random.choice(('float', 'double')), depth)}"
            case 7 | 8:
                inner = f"{a} % {DATA_WORDS}"
                return f"data[{random.choice((inner, f'data[{inner}] % {DATA_WORDS}'))}]"
            case 9:
                return f"own[{a} % 8]"
            case 10 | 11 if self._tile_is_readable:
                return f"tile[{a} % THREADS]"
        return f"{a} {random.choice('+-**&|^')} {b}"

    def _clamped(self, type_: str, depth: int) -> str:
        return f"fmin(fmax({self._float(type_, depth)}, ({type_})-1e9), ({type_})1e9)"

    def _float(self, type_: str, depth: int) -> str:
        random = self.random
        if not depth:
            floats = [name for name, each in _VARIABLES.items() if each not in _BITS]
            number = f"{random.uniform(-9, 9):.4f}"
            whole = self._integer(random.choice(list(_BITS)), 0)
            return f"({type_}){random.choice([*floats, *floats, number, whole])}"
        a, b, c = (self._float(type_, random.randrange(depth)) for _ in range(3))
        whole = random.choice(("floor", "ceil", "trunc", "rint"))
        return random.choice(
            (
                *(f"({a} {sign} {b})" for sign in "+-*"),
                *(f"({a} / (fabs({b}) + 1))", f"fma({a}, {b}, {c})", f"sqrt(fabs({a}))"),
                *(f"{whole}({a})", f"({a} < {b} ? {c} : -{a})"),
            )
        )
