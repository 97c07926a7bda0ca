"""`doctor` and `audit`: read a live cluster with the caller's rights, and say what is wrong with it."""
