"""Tables of other programs' error text, each row with its cause and fix."""
