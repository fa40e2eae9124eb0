"""What each opcode computes, as the PTX manual defines it. `opcodes.py` is the index."""
