"""Makes HIP send the packets and DMA commands that a plain launch does not."""

import ctypes
import os
from ctypes import byref, c_float, c_size_t, c_void_p

TO_DEVICE, TO_HOST = 1, 2
ROWS, WIDTH, HOST_PITCH, DEVICE_PITCH = 8, 100, 128, 256
SIZE = c_size_t(ROWS * DEVICE_PITCH)
FILLER = b"\x07"

hip = ctypes.CDLL("libamdhip64.so")


def call(name: str, *args: object) -> None:
    status = getattr(hip, name)(*args)
    assert status == 0, f"{name} gave {status}"


def make(name: str, *args: object) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *args)
    return handle


def fill_on_another_stream(device: c_void_p) -> None:
    stream, before, after = make("hipStreamCreate"), make("hipEventCreate"), make("hipEventCreate")
    call("hipEventRecord", before, stream)
    call("hipMemsetAsync", device, FILLER[0], SIZE, stream)
    call("hipEventRecord", after, stream)
    call("hipStreamWaitEvent", None, after, 0)
    call("hipEventSynchronize", after)
    milliseconds = c_float()
    call("hipEventElapsedTime", byref(milliseconds), before, after)
    assert milliseconds.value > 0


def main() -> None:
    device, host = make("hipMalloc", SIZE), make("hipHostMalloc", SIZE, 0)
    fill_on_another_stream(device)

    rows = [os.urandom(WIDTH) for _ in range(ROWS)]
    ctypes.memmove(host, b"".join(row.ljust(HOST_PITCH) for row in rows), ROWS * HOST_PITCH)
    shape = map(c_size_t, [HOST_PITCH, WIDTH, ROWS])
    call("hipMemcpy2D", device, c_size_t(DEVICE_PITCH), host, *shape, TO_DEVICE)

    received = ctypes.create_string_buffer(SIZE.value)
    call("hipMemcpy", received, device, SIZE, TO_HOST)
    assert received.raw == b"".join(row.ljust(DEVICE_PITCH, FILLER) for row in rows)


if __name__ == "__main__":
    main()
