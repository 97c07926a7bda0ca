"""Check, from inside a pod, that its GPUs really run CUDA.

`gather` has `cuda`, `nvml` and `surroundings` record `evidence` in child processes; `diagnosis` turns that into one
of the `causes`, with `remarks`; `main` reports it.
This package is copied into other images, so it uses the standard library alone.
"""
