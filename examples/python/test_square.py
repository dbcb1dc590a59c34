"""Runs the kernel `square` through HIP. Usage: test_square.py ROCM_PATH CODE_OBJECT"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int32, c_size_t, c_void_p
from pathlib import Path

COUNT = 64


class Hip:
    def __init__(self, rocm: Path) -> None:
        self.library = ctypes.CDLL(str(min(rocm.glob("lib/**/libamdhip64.so*"))))
        self.library.hipGetErrorName.restype = c_char_p

    def call(self, name: str, *args: object) -> None:
        """Exits on a failure, with the status by name so that rocmatrix can record it."""
        status = getattr(self.library, name)(*args)
        if status != 0:
            sys.exit(f"error: {name}: {self.library.hipGetErrorName(status).decode()}")


def square(hip: Hip, code_object: Path, numbers: list[int]) -> list[int]:
    module, kernel, on_gpu = c_void_p(), c_void_p(), c_void_p()
    hip.call("hipInit", 0)
    hip.call("hipModuleLoadData", byref(module), code_object.read_bytes())
    hip.call("hipModuleGetFunction", byref(kernel), module, b"square")

    on_host = (c_int32 * len(numbers))(*numbers)
    size = c_size_t(ctypes.sizeof(on_host))
    hip.call("hipMalloc", byref(on_gpu), size)
    hip.call("hipMemcpyHtoD", on_gpu, on_host, size)
    groups, group_size = (1, 1, 1), (len(numbers), 1, 1)
    args = (c_void_p * 1)(ctypes.addressof(on_gpu))
    hip.call("hipModuleLaunchKernel", kernel, *groups, *group_size, 0, None, args, None)
    hip.call("hipMemcpyDtoH", on_host, on_gpu, size)
    return list(on_host)


def main() -> None:
    rocm, code_object = map(Path, sys.argv[1:])
    numbers = list(range(-COUNT // 2, COUNT // 2))
    squares = square(Hip(rocm), code_object, numbers)
    if squares != [number * number for number in numbers]:
        sys.exit(f"error: wrong squares: {squares}")


if __name__ == "__main__":
    main()
