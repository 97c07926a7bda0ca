"""The examples in each command's help, and shell completion."""
