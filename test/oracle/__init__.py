"""Compares the tensor library, its derivatives and the fuser with NumPy."""

import pytest

pytest.register_assert_rewrite("oracle.program")
