"""Limits, growth and long runs. `python -m stress` measures them, and the tests hold a part."""
