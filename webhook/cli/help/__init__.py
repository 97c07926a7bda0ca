"""Help, usage errors and shell completion."""
