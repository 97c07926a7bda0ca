"""Check, from inside a pod, that its GPUs really run CUDA.

`gather` runs `cuda`, `nvml` and `surroundings` to collect `evidence`, calling the driver only in child processes.
`diagnosis` turns the evidence into one of the `causes`, `remarks` adds warnings, and `main` reports the result.
`naming` says which GPUs it is about, and `trial` repeats the probe to decide whether a GPU may be used again.
`progress` tells the log of a long wait.

For the inline placement, `bundle` packs the probe with a Python interpreter, and `delivery` copies that to a volume.
In the workload's own container launch.c then runs `launched`.

This package is copied into other images, so it uses only the standard library.
"""
