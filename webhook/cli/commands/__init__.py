"""One module for each command. `app.py` imports it only when that command runs."""
