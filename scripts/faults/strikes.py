"""What is done to a process."""

import random
import signal
import time

from harness import Concierge

from .system import LEASE_SECONDS


def strike(process: Concierge, chance: random.Random) -> str:
    """Half of the freezes and a few of the kills outlast the lease."""
    if chance.random() < 0.3:
        process.send_signal(signal.SIGSTOP)
        time.sleep(chance.uniform(0, 2 * LEASE_SECONDS))
        process.send_signal(signal.SIGCONT)
        return "freezes"
    process.kill()
    time.sleep(chance.choices([0, 1.5 * LEASE_SECONDS], weights=[9, 1])[0])
    process.restart()
    return "kills"
