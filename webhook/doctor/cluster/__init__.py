"""`doctor` with no argument. `run.py` lists the checks in order."""
