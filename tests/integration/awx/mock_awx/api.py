"""The part of AWX's REST API that the awx.awx modules use, on loopback."""

import contextlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from . import access, rules
from .rules import RefusedError, require
from .store import DEFAULTS, LINKS, UNIFIED

NOTIFIED = tuple(f"notification_templates_{event}" for event in ("error", "approvals"))
RELATIONS = {
    "job_templates": ("credentials", "instance_groups", NOTIFIED[0]),
    "workflow_job_templates": NOTIFIED,
    "workflow_job_template_nodes": LINKS,
    "projects": NOTIFIED[:1],
    "inventories": ("instance_groups",),
    "inventory_sources": ("hosts", "groups"),
    "roles": ("teams",),
}
# Lists of the objects whose field names this one.
CHILDREN = {
    **{("inventories", kind): (kind, "inventory") for kind in ("inventory_sources", "hosts", "groups")},
    ("workflow_job_templates", "workflow_nodes"): ("workflow_job_template_nodes", "workflow_job_template"),
}
WITH_SURVEY = ("job_templates", "workflow_job_templates")


class Api:
    def __init__(self, store, jobs=None, root="/api/v2/", is_slow=False):
        """`jobs` runs what is launched. A slow one answers its first write only when it is closed."""
        self.store, self.token, self.writes = store, secrets.token_hex(16), []
        self._jobs, self._root, self._is_slow, self._closing = jobs, root, is_slow, threading.Event()
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, target, body):
        url = urlsplit(target)
        require(url.path.startswith(self._root) and url.path.endswith("/"), "Not found.", 404)
        if method != "GET":
            self.writes.append(f"{method} {url.path}")
            if self._is_slow:
                self._closing.wait()
        kind, *rest = url.path.removeprefix(self._root).split("/")[:-1]
        if not rest:
            query = {name: value for name, value in parse_qsl(url.query) if name != "page_size"}
            return self._collection(method, kind, query, body)
        one = self.store.objects.get(int(rest[0]))
        require(one and self.store.kinds[one["id"]] == kind, "Not found.", 404)
        if rest[1:]:
            return self._below(method, kind, one, rest[1], body)
        if method == "DELETE":
            self.store.delete(one["id"])
            return 204, None
        return 200, self._save(kind, body, one) if method == "PATCH" else self._shown(one)

    def _collection(self, method, kind, query, body):
        require(kind in DEFAULTS or kind == "unified_job_templates", "Not found.", 404)
        if method == "POST":
            return 201, self._save(kind, body)
        return self._page(self.store.all(*(UNIFIED if kind == "unified_job_templates" else [kind]), **query))

    def _save(self, kind, body, old=None):
        one = self.store.save(kind, body, old)
        shown = self._shown(one)
        if kind == "projects" and any(one.get(key) != (old or {}).get(key) for key in ("scm_url", "scm_branch")):
            shown["summary_fields"]["current_update"] = {"id": self.store.sync_project(one)["id"]}
        return shown

    def _launch(self, template, answers):
        job = self.store.put("jobs", {"status": "running", "event_processing_finished": False, "artifacts": {}})

        def run():
            done = self._jobs.launch(template["name"], **answers)
            job.update(status="successful" if done.ok else "failed", failed=not done.ok, artifacts=done.artifacts)
            job.update(event_processing_finished=True)

        threading.Thread(target=run, daemon=True).start()
        return 201, self._shown(job)

    def _below(self, method, kind, one, part, body):
        if (kind, part) == ("projects", "update"):
            return 202, self._shown(self.store.sync_project(one))
        if (kind, part) == ("job_templates", "launch"):
            return self._launch(one, body.get("extra_vars", {}))
        if (kind, part) == ("teams", "roles"):
            return self._page([role for role in self.store.all("roles") if one in self.store.linked(role, "teams")])
        if (kind, part) in CHILDREN:
            child, field = CHILDREN[kind, part]
            return self._page(self.store.all(child, **{field: one["id"]}))
        return self._relation(method, kind, one, part, body)

    def _relation(self, method, kind, one, part, body):
        if part == "survey_spec" and kind in WITH_SURVEY:
            if method == "POST":
                rules.check_survey(body)
                self.store.surveys[one["id"]] = body
            return 200, self.store.surveys.get(one["id"], {})
        if part == "create_approval_template" and method == "POST":
            approval = self.store.save("workflow_approval_templates", body)
            one["unified_job_template"] = approval["id"]
            return 201, self._shown(approval)
        require(part in RELATIONS.get(kind, ()), "Not found.", 404)
        if method == "GET":
            return self._page(self.store.linked(one, part))
        if body.get("disassociate"):
            self.store.links[one["id"], part].remove(body["id"])
        else:
            self.store.link(one, part, body["id"])
        return 204, None

    def _page(self, found):
        return 200, {"count": len(found), "next": None, "previous": None, "results": list(map(self._shown, found))}

    def _path(self, key):
        return f"{self._root}{self.store.kinds[key]}/{key}/"

    def _shown(self, one):
        kind, path = self.store.kinds[one["id"]], self._path(one["id"])
        related = {part: f"{path}{part}/" for part in ("update", "launch")}
        related |= {"survey_spec": f"{path}survey_spec/"} if kind in WITH_SURVEY else {}
        if one.get("unified_job_template"):
            related["unified_job_template"] = self._path(one["unified_job_template"])
        roles = self.store.all("roles", resource=one["id"]) if kind in access.ROLES else ()
        summary = {"object_roles": {f"{role['name']}_role": {"id": role["id"]} for role in roles}}
        singular = "inventory" if kind == "inventories" else kind.removesuffix("s")
        shown = {"type": singular, "url": path, "related": related, "summary_fields": summary}
        return {**one, **self._without_secrets(kind, one), **shown}

    def _without_secrets(self, kind, one):
        if kind == "credentials":
            part, hidden = (
                "inputs",
                [it["id"] for it in self.store.type_of(one)["inputs"]["fields"] if it.get("secret")],
            )
        elif kind == "notification_templates":
            part, hidden = "notification_configuration", rules.NOTIFICATIONS[one["notification_type"]][1:]
        else:
            return {}
        return {part: {name: rules.ENCRYPTED if name in hidden and it else it for name, it in one[part].items()}}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        api = self.server.api
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            require(self.headers.get("Authorization") == f"Bearer {api.token}", "No credentials.", 401)
            status, reply = api.answer(self.command, self.path, body)
        except RefusedError as error:
            status, reply = error.status, {"error": str(error)}
        content = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("X-API-Product-Name", "AWX")
        self.send_header("X-API-Product-Version", "24.6.1")
        self.send_header("Content-Length", str(len(content)))
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass
