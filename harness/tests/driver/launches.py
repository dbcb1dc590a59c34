"""Launches the kernel in argv[1] as often as argv[2] says, between copies that HIP does itself.

With a third argument, the object is loaded before HIP has a queue.
"""

import sys
from ctypes import c_size_t
from pathlib import Path

from hip_program import call, make

DEVICE_TO_DEVICE = 3
SIZE = c_size_t(1024)


def fill_and_copy() -> None:
    source, target = make("hipMalloc", SIZE), make("hipMalloc", SIZE)
    call("hipMemset", source, 7, SIZE)
    call("hipMemcpy", target, source, SIZE, DEVICE_TO_DEVICE)
    call("hipDeviceSynchronize")


def main(path: str, launches: str, loads_first: str = "") -> None:
    call("hipInit", 0)
    if not loads_first:
        fill_and_copy()
    image = Path(path).read_bytes()
    kernel = make("hipModuleGetFunction", make("hipModuleLoadData", image), b"idle")
    stream = make("hipStreamCreate")
    for _ in range(int(launches)):
        call("hipModuleLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, None, None)
    fill_and_copy()


if __name__ == "__main__":
    main(*sys.argv[1:])
