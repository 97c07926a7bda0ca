"""Turn evidence into a verdict. Pure."""
