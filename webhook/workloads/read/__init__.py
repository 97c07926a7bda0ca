"""Parse YAML and JSON as kubectl does, keeping the position of each value."""
