"""The check of the GPU back end on a real GPU, which docs/gpu-backend.md describes."""
