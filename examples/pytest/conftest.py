"""Gives the tests a `launch` fixture, which runs a kernel of the code object through HIP."""

import os
from ctypes import CDLL, addressof, byref, c_char_p, c_int32, c_size_t, c_void_p, sizeof
from pathlib import Path
from typing import Callable

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--code-object", type=Path)


@pytest.fixture(scope="session")
def launch(pytestconfig: pytest.Config) -> Callable[[str, list[int]], list[int]]:
    """Runs one workgroup, with a work-item for each value, and returns the changed values."""
    hip = CDLL(str(min(Path(os.environ["ROCM_PATH"]).glob("lib/**/libamdhip64.so*"))))
    hip.hipGetErrorName.restype = c_char_p

    def check(status: int) -> None:
        if status != 0:
            raise RuntimeError(hip.hipGetErrorName(status).decode())

    module = c_void_p()
    check(hip.hipModuleLoad(byref(module), bytes(pytestconfig.getoption("code_object"))))

    def run(name: str, values: list[int]) -> list[int]:
        kernel, buffer = c_void_p(), c_void_p()
        array = (c_int32 * len(values))(*values)
        size = c_size_t(sizeof(array))
        check(hip.hipModuleGetFunction(byref(kernel), module, name.encode()))
        check(hip.hipMalloc(byref(buffer), size))
        check(hip.hipMemcpyHtoD(buffer, array, size))
        arguments = (c_void_p * 1)(addressof(buffer))
        check(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, len(values), 1, 1, 0, None, arguments, None))
        check(hip.hipMemcpyDtoH(array, buffer, size))
        check(hip.hipFree(buffer))
        return list(array)

    return run
