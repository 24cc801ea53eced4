"""What the shared tests need to know about each cloud. Every emulator has a module here that names a PROFILE."""

from importlib import import_module

from gpufleet_sandbox.clouds import NAMES

PROFILES = {name: import_module(f"{__name__}.{name}".replace("lambda", "lambda_cloud")).PROFILE for name in NAMES}


def having(trait):
    return [name for name, profile in PROFILES.items() if getattr(profile, trait)]
