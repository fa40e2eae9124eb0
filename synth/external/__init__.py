"""Other simulators: running GPGPU-Sim, reading its logs, and Accel-Sim's files."""
