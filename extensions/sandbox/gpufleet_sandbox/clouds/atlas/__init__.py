"""FluidStack's Atlas API, v1alpha1. The vendor publishes no message texts, region names or token lifetime."""

from .api import Atlas

EMULATOR = Atlas
