"""Uses the HSA runtime while doing everything that could upset a preloaded library."""

import ctypes
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ctypes import byref, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

AGENT_INFO_DEVICE = 17
POOL_INFO_SEGMENT = 0
CPU = GLOBAL_SEGMENT = EQUAL = BLOCKED = 0
GPU = 1
COPIES = 32
SIZE = 10_000

hsa = ctypes.CDLL("libhsa-runtime64.so.1")
Visitor = ctypes.CFUNCTYPE(ctypes.c_int, c_uint64, c_void_p)


def call(name: str, *args: object) -> None:
    status = getattr(hsa, name)(*args)
    assert status == 0, f"{name} gave {status:#x}"


def first(iterate: str, owner: list[c_uint64], get_info: str, info: int, wanted: int) -> c_uint64:
    """The first agent or pool that has this value for an attribute."""
    handles: list[int] = []

    def visit(handle: int, _: object) -> int:
        handles.append(handle)
        return 0

    call(iterate, *owner, Visitor(visit), None)
    value = c_uint32()
    for handle in map(c_uint64, handles):
        call(get_info, handle, info, byref(value))
        if value.value == wanted:
            return handle
    raise LookupError(iterate)


def agent(kind: int) -> c_uint64:
    return first("hsa_iterate_agents", [], "hsa_agent_get_info", AGENT_INFO_DEVICE, kind)


def allocate(owner: c_uint64) -> c_void_p:
    iterate, get_info = "hsa_amd_agent_iterate_memory_pools", "hsa_amd_memory_pool_get_info"
    pool = first(iterate, [owner], get_info, POOL_INFO_SEGMENT, GLOBAL_SEGMENT)
    memory = c_void_p()
    call("hsa_amd_memory_pool_allocate", pool, c_size_t(SIZE), 0, byref(memory))
    call("hsa_amd_agents_allow_access", 1, byref(agent(GPU)), None, memory)
    return memory


def round_trip(seed: int) -> None:
    """Goes to the GPU through the DMA engine, and comes back through the runtime's copy kernel."""
    cpu, gpu, done = agent(CPU), agent(GPU), c_uint64()
    host, device = allocate(cpu), allocate(gpu)
    sent = bytes((seed + i) % 251 for i in range(SIZE))
    ctypes.memmove(host, sent, SIZE)
    call("hsa_signal_create", c_int64(1), 0, None, byref(done))
    call("hsa_amd_memory_async_copy", device, gpu, host, cpu, c_size_t(SIZE), 0, None, done)
    while hsa.hsa_signal_wait_scacquire(done, EQUAL, c_int64(0), c_int64(-1), BLOCKED):
        pass
    received = ctypes.create_string_buffer(SIZE)
    call("hsa_memory_copy", received, device, c_size_t(SIZE))
    assert received.raw == sent
    call("hsa_amd_memory_pool_free", host)
    call("hsa_amd_memory_pool_free", device)


def use_the_gpu_once() -> None:
    call("hsa_init")
    round_trip(0)
    call("hsa_shut_down")


def in_a_fork(work: str) -> None:
    child = os.fork()
    if child == 0:
        if work == "gpu":
            use_the_gpu_once()
        os._exit(0 if os.listdir("/sys/class/kfd/kfd/topology/nodes") else 1)
    assert os.waitpid(child, 0)[1] == 0


def main() -> None:
    in_a_fork("gpu")
    call("hsa_init")
    with ThreadPoolExecutor(4) as threads:
        copies = [threads.submit(round_trip, seed) for seed in range(COPIES)]
        for _ in range(10):
            in_a_fork("files")
        subprocess.run([sys.executable, __file__, "child"], check=True)
        for copy in copies:
            copy.result()
    assert_driver_threads_take_no_signals()
    call("hsa_shut_down")
    in_a_fork("gpu")
    use_the_gpu_once()


def assert_driver_threads_take_no_signals() -> None:
    masks = []
    for thread in os.listdir("/proc/self/task"):
        # A thread that has been joined may still be listed, and be gone a moment later.
        with suppress(FileNotFoundError, ProcessLookupError):
            with open(f"/proc/self/task/{thread}/status") as file:
                status = dict(line.split(":", 1) for line in file)
            if status["Name"].strip().startswith("vgpu"):
                masks.append(int(status["SigBlk"], 16))
    assert masks and all(mask >> (signal.SIGINT - 1) & 1 for mask in masks)


if __name__ == "__main__":
    if sys.argv[1:] == ["child"]:
        use_the_gpu_once()
    else:
        main()
