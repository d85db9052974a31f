"""A Hugging Face Hub on loopback, with just enough of the API to push a model and load it again."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

USER = "tester"


class FakeHub:
    """Serves `repos` (repo id -> {path: bytes}) at `url` for the length of a `with` block. It keeps no history."""

    def __enter__(self):
        self.repos: dict[str, dict[str, bytes]] = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def environment(self, home: Path) -> dict[str, str]:
        """Variables to lay over a subprocess's own: huggingface_hub reads them once, on import."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_MODULES_CACHE": str(home / "modules"),
            "HF_TOKEN": "dummy",
            "HF_HUB_OFFLINE": "0",
            "TRANSFORMERS_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }


def _digest(content):
    return hashlib.sha1(content).hexdigest()


def _commit_id(files):
    return _digest(repr(sorted((path, _digest(content)) for path, content in files.items())).encode())


class _Handler(BaseHTTPRequestHandler):
    def whoami(self):
        self.send_json({"type": "user", "name": USER, "orgs": []})

    def validate_card(self):
        self.send_json({})

    def create_repo(self):
        request = json.loads(self.body)
        repo = f"{request.get('organization') or USER}/{request['name']}"
        self.hub.repos.setdefault(repo, {})
        self.send_json({"url": f"{self.hub.url}/{repo}"})

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        self.send_json({"files": [{"path": path, "uploadMode": "regular", "shouldIgnore": False} for path in paths]})

    def commit(self, repo):
        files = self.hub.repos[repo]
        for operation in map(json.loads, self.body.splitlines()):
            value = operation["value"]
            if operation["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif operation["key"] == "deletedFile":
                del files[value["path"]]
        commit = _commit_id(files)
        self.send_json({"commitUrl": f"{self.hub.url}/{repo}/commit/{commit}", "commitOid": commit})

    def describe_repo(self, repo):
        files = self.hub.repos[repo]
        self.send_json({"id": repo, "sha": _commit_id(files), "siblings": [{"rfilename": path} for path in files]})

    def list_files(self, repo, folder):
        entries = [
            {"type": "file", "path": path, "size": len(content), "oid": _digest(content)}
            for path, content in self.hub.repos[repo].items()
            if not folder or path.startswith(f"{folder}/")
        ]
        if folder and not entries:
            self.send_missing("EntryNotFound")
        else:
            self.send_json(entries)

    def download(self, repo, path):
        files = self.hub.repos[repo]
        if path in files:
            self.send(200, files[path], {"ETag": f'"{_digest(files[path])}"', "X-Repo-Commit": _commit_id(files)})
        else:
            self.send_missing("EntryNotFound")

    REPO = r"(?P<repo>[^/]+/[^/]+)"
    ROUTES = (
        (r"/api/whoami-v2", whoami),
        (r"/api/validate-yaml", validate_card),
        (r"/api/repos/create", create_repo),
        (rf"/api/models/{REPO}/preupload/[^/]+", preupload),
        (rf"/api/models/{REPO}/commit/[^/]+", commit),
        (rf"/api/models/{REPO}(?:/revision/[^/]+)?", describe_repo),
        (rf"/api/models/{REPO}/tree/[^/]+/?(?P<folder>.*)", list_files),
        (rf"/{REPO}/resolve/[^/]+/(?P<path>.+)", download),
    )

    def route(self):
        self.hub = self.server.hub
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for pattern, answer in self.ROUTES:
            if match := re.fullmatch(pattern, unquote(urlsplit(self.path).path)):
                fields = match.groupdict()
                if "repo" in fields and fields["repo"] not in self.hub.repos:
                    return self.send_missing("RepoNotFound")
                return answer(self, **fields)
        return self.send(404, b"", {})

    do_GET = do_HEAD = do_POST = route

    def send_json(self, value):
        self.send(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def send_missing(self, error_code):
        self.send(404, b"", {"X-Error-Code": error_code})

    def send(self, status, content, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *arguments):
        """Keep requests out of the test output."""
