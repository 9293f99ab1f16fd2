import itertools

import pytest

_numbers = itertools.count()


@pytest.fixture(scope="module")
def system(launch_for_module):
    return launch_for_module("up").wait_ready()


@pytest.fixture
def guest(system):
    return system.user(f"guest-{next(_numbers)}")
