from typing import Callable

import pytest

Launch = Callable[[str, list[int]], list[int]]


@pytest.mark.parametrize("count", [1, 256])
def test_negate(launch: Launch, count: int) -> None:
    assert launch("negate", list(range(count))) == [-value for value in range(count)]


@pytest.mark.parametrize("lanes", [32, 64])
def test_broadcast(launch: Launch, lanes: int) -> None:
    """With 64 lanes this fails on a GPU whose waves have 32, such as gfx1100."""
    assert set(launch("broadcast", list(range(7, 7 + lanes)))) == {7}
