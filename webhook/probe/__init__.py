"""Check, from inside a pod, that its GPUs really run CUDA.

`gather` has `cuda` record `evidence` in a child process; `diagnosis` turns that into one of the `causes`;
`main` reports it. This package is copied into other images, so it uses the standard library alone.
"""
