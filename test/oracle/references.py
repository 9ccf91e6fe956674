"""The operations that NumPy lacks, or defines otherwise."""

import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[float])


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def power(a, b):
    if np.asarray(a).dtype.kind != "f":
        return np.power(a, b)
    # Given a scalar 0.5, NumPy takes a square root, which differs from C at -0 and -infinity.
    return np.power(*(np.array(each, np.longdouble) for each in np.broadcast_arrays(a, b)))


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x, np.longdouble)))


def softplus(x):
    return np.logaddexp(0, x)


def gated(x, gate):
    return np.where(x == -np.inf, 0, x * sigmoid(gate))


def silu(x):
    return gated(x, x)


def gelu_gate(x):
    return 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)


def gelu(x):
    """x (1 + tanh(u)) / 2, in a form that keeps its lower tail."""
    return gated(x, gelu_gate(x))


def peak(x, axis):
    return np.max(x, axis, keepdims=True, initial=-np.inf)


def log_sum_exp(x, axis, keepdims=False):
    top = np.where(np.isfinite(peak(x, axis)), peak(x, axis), 0)
    result = np.log(np.exp(x - top).sum(axis, keepdims=True)) + top
    return result if keepdims else result.squeeze(axis)


def log_softmax(x, axis):
    shifted = x - peak(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis):
    return np.exp(log_softmax(x, axis))


def mean(x, axis=None, keepdims=False):
    count = x.size if axis is None else x.shape[axis]
    return np.sum(x, axis, np.longdouble, keepdims=keepdims) / count


def variance(x, axis=None, keepdims=False, ddof=0):
    count = x.size if axis is None else x.shape[axis]
    squares = (x - mean(x, axis, True)) ** 2
    return np.sum(squares, axis, keepdims=keepdims) / max(count - ddof, 0)


def norm(x):
    return np.sqrt(np.sum(np.asarray(x, np.longdouble) ** 2))


def sum_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return np.sum(x, tuple(axis for axis, n in enumerate(shape) if n == 1), keepdims=True)
