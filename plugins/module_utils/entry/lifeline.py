"""A cloud module ends with its playbook. Left running, it would go on renting with nobody to tell."""

from __future__ import annotations

import os
import select
import threading

STDOUT = 1


def end_with_reader() -> None:
    """Whoever waits for the result holds the other end of stdout: Ansible's worker, sshd, or the async wrapper."""

    def watch() -> None:
        poller = select.poll()
        poller.register(STDOUT, select.POLLHUP)
        if any(events & (select.POLLERR | select.POLLHUP) for __, events in poller.poll()):
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
