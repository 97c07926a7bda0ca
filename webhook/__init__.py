"""gpu-admission: a GPU pod gets a working GPU, or fails fast and says why."""

__version__ = "0.3.0"
