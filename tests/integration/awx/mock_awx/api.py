"""The part of AWX's REST API that the awx.awx modules use, on loopback."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from . import rules
from .rules import RefusedError, require
from .store import DEFAULTS, LINKS, UNIFIED

RELATIONS = {"job_templates": ("credentials",), "workflow_job_template_nodes": LINKS}
WITH_SURVEY = ("job_templates", "workflow_job_templates")


class Api:
    def __init__(self, store):
        self.store, self.token, self.writes = store, secrets.token_hex(16), []
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, target, body):
        url = urlsplit(target)
        require(url.path.startswith("/api/v2/") and url.path.endswith("/"), "Not found.", 404)
        if method != "GET":
            self.writes.append(f"{method} {url.path}")
        kind, *rest = url.path.split("/")[3:-1]
        if not rest:
            return self._collection(method, kind, dict(parse_qsl(url.query)), body)
        one = self.store.objects.get(int(rest[0]))
        require(one and self.store.kinds[one["id"]] == kind, "Not found.", 404)
        if rest[1:]:
            return self._below(method, kind, one, rest[1], body)
        if method == "DELETE":
            self.store.delete(one["id"])
            return 204, None
        return 200, self._shown(self.store.save(kind, body, one) if method == "PATCH" else one)

    def _collection(self, method, kind, query, body):
        require(kind in DEFAULTS or kind == "unified_job_templates", "Not found.", 404)
        if method == "POST":
            return 201, self._shown(self.store.save(kind, body))
        return self._page(self.store.all(*(UNIFIED if kind == "unified_job_templates" else [kind]), **query))

    def _below(self, method, kind, one, part, body):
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
        return f"/api/v2/{self.store.kinds[key]}/{key}/"

    def _shown(self, one):
        kind, path = self.store.kinds[one["id"]], self._path(one["id"])
        related = {"survey_spec": f"{path}survey_spec/"} if kind in WITH_SURVEY else {}
        if one.get("unified_job_template"):
            related["unified_job_template"] = self._path(one["unified_job_template"])
        hidden = {"inputs": dict.fromkeys(one["inputs"], "$encrypted$")} if kind == "credentials" else {}
        singular = "inventory" if kind == "inventories" else kind.removesuffix("s")
        return {**one, **hidden, "type": singular, "url": path, "related": related, "summary_fields": {}}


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
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass
