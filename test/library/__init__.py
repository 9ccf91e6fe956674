"""Compares the library's array functions, linear algebra, transforms and networks with NumPy."""
