"""Times Oblea beside NumPy, numexpr, Numba, JAX and PyTorch. `./dev bench` runs it."""
