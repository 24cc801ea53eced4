"""The walk-throughs of the manual, as their readers type them."""

import re

import yaml
from shell import ROOT


class Guide:
    def __init__(self, name):
        self.text = (ROOT / f"docs/guides/{name}.md").read_text()
        self.commands = re.findall(r"(?m)^(\w*)\$ ((?:.*\\\n)*.*)", self.text)  # Each with who types it.

    def variables(self):
        """The file that the page has its reader save."""
        return yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", self.text)[1])
