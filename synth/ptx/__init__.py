"""PTX: its syntax, the meaning of each opcode, control flow and dataflow."""
