"""The most that a module may ask for. Each is far above what compilers emit."""

MAX_INSTRUCTIONS = 1_000_000
"""In one kernel, with its calls inlined."""
MAX_NESTING = 100
"""Of braces and of inlined calls, together."""
MAX_VECTOR_REGISTERS = 1 << 16
"""In one declaration. Scalar ones cost nothing until they are used."""
MAX_PARAM_BYTES = 1 << 16
MAX_VARIABLE_BYTES = 1 << 32
MAX_ALIGNMENT = 1 << 16
