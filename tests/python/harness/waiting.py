import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PATIENCE_SECONDS = 30.0


def wait_until(condition: Callable[[], T | None], what: str = "a condition", timeout: float = PATIENCE_SECONDS) -> T:
    """Polls until the condition gives something truthy, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return value
