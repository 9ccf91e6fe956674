"""Calls the stand-in for the CUDA driver directly, for its own tests."""

import ctypes
from ctypes import byref, c_uint, c_uint64, c_void_p

import numpy as np

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def kernel_text(body, outside=""):
    """A kernel `k` with two 64-bit parameters in %a and %b, and %tid.x in %t and in 64-bit %i."""
    return f"""{HEADER}{outside}
.visible .entry k(.param .u64 first, .param .u64 second) {{
  .reg .pred %p<4>; .reg .b16 %h<6>; .reg .b32 %t, %r<6>; .reg .b64 %a, %b, %i, %d<6>;
  ld.param.u64 %a, [first]; ld.param.u64 %b, [second];
  mov.u32 %t, %tid.x; cvt.u64.u32 %i, %t;
  {body}
}}"""


class DriverError(Exception):
    """Its message is the result's name in cuda.h."""


class KernelNode(ctypes.Structure):
    _fields_ = [
        ("function", c_uint64),
        ("sizes", c_uint * 6),
        ("shared", c_uint),
        ("parameters", c_void_p),
        ("unused", c_void_p * 3),
    ]


def pointers_to(arguments):
    """Each argument is a NumPy scalar, or an int for 64 bits."""
    values = [np.array(each, np.uint64 if type(each) is int else None) for each in arguments]
    pointers = (c_void_p * len(values))(*(value.ctypes.data for value in values))
    pointers.values = values
    return pointers


def three(sizes):
    return (*np.atleast_1d(sizes).tolist(), 1, 1)[:3]


class Gpu:
    """`gpu.cuName(...)` calls the driver, and raises DriverError unless that succeeds."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def __getattr__(self, name):
        def call(*arguments):
            function = getattr(self.library, name)
            if result := function(*map(self.convert, arguments)):
                text = ctypes.c_char_p()
                assert self.library.cuGetErrorName(result, byref(text)) == 0
                raise DriverError(text.value.decode())

        return call

    @staticmethod
    def convert(argument):
        if isinstance(argument, np.ndarray):
            return c_void_p(argument.ctypes.data)
        return c_uint64(argument) if isinstance(argument, int) else argument

    def get(self, name, *arguments):
        """What the function writes through its first parameter."""
        result = c_uint64()
        getattr(self, name)(byref(result), *arguments)
        return result.value

    def start(self):
        self.cuInit(0)
        self.cuCtxSetCurrent(self.get("cuDevicePrimaryCtxRetain", 0))
        return self

    def allocate(self, size):
        return self.get("cuMemAlloc_v2", size)

    def upload(self, array):
        array = np.ascontiguousarray(array)
        address = self.allocate(array.nbytes)
        self.cuMemcpyHtoD_v2(address, array, array.nbytes)
        self.cuCtxSynchronize()
        return address

    def download(self, address, shape, dtype=np.uint32):
        array = np.empty(shape, dtype)
        self.cuMemcpyDtoH_v2(array, address, array.nbytes)
        return array

    def load(self, text, name="k"):
        module = self.get("cuModuleLoadData", text.encode())
        return self.get("cuModuleGetFunction", module, name.encode())

    def launch(self, function, grid, block, *arguments, shared=0, stream=0):
        sizes = (*three(grid), *three(block))
        self.cuLaunchKernel(function, *sizes, shared, stream, pointers_to(arguments), None)

    def node(self, function, *arguments):
        """Describes a launch of one thread."""
        pointers = pointers_to(arguments)
        node = KernelNode(function, (1,) * 6, 0, ctypes.addressof(pointers))
        node.pointers = pointers
        return byref(node)

    def add_node(self, graph, after, node):
        earlier = np.array(after, np.uint64)
        return self.get("cuGraphAddKernelNode_v2", graph, earlier, len(after), node)
