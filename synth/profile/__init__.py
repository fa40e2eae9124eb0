"""What a program does on the device, in counts that serve any machine."""
