"""Every cloud's options in one fragment, so that no module has to list the clouds."""

from importlib import import_module

from ..module_utils.entry.registry import CLOUDS


def _options_of(cloud: str) -> str:
    fragment: str = import_module(f"{__package__}.{cloud}").ModuleDocFragment.DOCUMENTATION
    return fragment.partition("options:\n")[2]


class ModuleDocFragment:
    DOCUMENTATION: str = "options:\n" + "".join(map(_options_of, CLOUDS))
