"""Puts the guard in every Python that the tests start."""

import network_guard

network_guard.install()
