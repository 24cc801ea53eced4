"""Who else takes part: a colleague with a home and a key of their own, and a chat service's webhook."""

import json
import secrets
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Colleague:
    """Shares the shell's cloud accounts, and nothing else."""

    def __init__(self, shell, name):
        self._shell, self.home = shell, shell.home.with_name(name)
        self.key_file = self.home / ".ssh/id_ed25519"
        self.key_file.parent.mkdir(parents=True, mode=0o700)
        shell.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", f"{name}@laptop", "-f", self.key_file)
        self.public_key = self.key_file.with_suffix(".pub").read_text().strip()
        self.env = {"HOME": str(self.home), "SSH_AUTH_SOCK": "", "ANSIBLE_PRIVATE_KEY_FILE": str(self.key_file)}

    def run(self, *command, ok=True):
        if command[0] == "ssh":  # It would look in the account's real home.
            command = (
                "ssh",
                "-i",
                self.key_file,
                f"-oUserKnownHostsFile={self.home}/known",
                "-oBatchMode=yes",
                *command[1:],
            )
        return self._shell.run(*command, ok=ok, env=self.env)

    def playbook(self, name, *flags, ok=True, **variables):
        return self._shell.playbook(name, *flags, ok=ok, env=self.env, **variables)

    def enters(self):
        """The nodes that let this key in."""

        def lets_in(host):
            login = ["ssh", *shlex.split(host["ansible_ssh_common_args"]), "-oBatchMode=yes", "-i", self.key_file]
            login += [
                "-p",
                host["ansible_port"],
                f"{host['ansible_user']}@{host['ansible_host']}",
                "echo in-$((6 * 7))",
            ]
            output = self.run("sh", "-c", f"{shlex.join(map(str, login))} || true")
            assert "in-42" in output or "Permission denied" in output, output
            return "in-42" in output

        return sorted(name for name, host in self._shell.hostvars(env=self.env).items() if lets_in(host))


class Webhook:
    """`status` is its answer. With None it gives none until it is closed."""

    def __init__(self, status=200):
        self.status, self.received, self.secret = status, [], secrets.token_hex(12)
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.webhook = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks/{self.secret}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        webhook = self.server.webhook
        webhook.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if webhook.status is None:
            webhook.closing.wait()
            return
        self.send_response(webhook.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
