"""How AWX hands a credential to a job: as variables and as private files."""

import json
import tempfile
from types import SimpleNamespace

from jinja2.sandbox import ImmutableSandboxedEnvironment


def inject(kind, inputs, folder):
    """The environment variables for a credential of that type."""
    if kind["name"] == "Google Compute Engine":
        return _google(inputs, folder)
    tower = SimpleNamespace(filename=SimpleNamespace())
    # A field that was left empty renders as nothing.
    names = {"tower": tower, **{name: value for name, value in inputs.items() if value}}

    def render(template):
        return ImmutableSandboxedEnvironment().from_string(template).render(names)

    for label, template in kind["injectors"].get("file", {}).items():
        path = _private_file(folder, render(template))
        if "." in label:
            setattr(tower.filename, label.partition(".")[2], path)
        else:
            tower.filename = path
    return {name: render(template) for name, template in kind["injectors"].get("env", {}).items()}


def _google(inputs, folder):
    """The key file has these five fields and no more. GOOGLE_APPLICATION_CREDENTIALS is set by some releases only."""
    key = {
        "type": "service_account",
        "private_key": inputs.get("ssh_key_data", ""),
        "client_email": inputs.get("username", ""),
        "project_id": inputs.get("project", ""),
        "token_uri": "https://oauth2.googleapis.com/token",
    }
    path = _private_file(folder, json.dumps(key))
    return {
        "GCE_CREDENTIALS_FILE_PATH": path,
        "GCP_SERVICE_ACCOUNT_FILE": path,
        "GCP_AUTH_KIND": "serviceaccount",
        "GCP_PROJECT": key["project_id"],
        "GCP_ENV_TYPE": "tower",
    }


def _private_file(folder, content):
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
        file.write(content)
    return file.name
