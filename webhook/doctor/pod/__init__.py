"""`doctor POD` and `doctor KIND/NAME`. `run.py` lists the checks in order."""
