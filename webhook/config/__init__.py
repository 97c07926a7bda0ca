"""Read the config file or the chart's values, and explain their mistakes. The keys are in `policy/config.py`."""
