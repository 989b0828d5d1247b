"""A Hub with the one repository acme/tiny."""

import hashlib

from huggingface_hub import constants

from support.servers import error

COMMIT = "c0ffee" + "0" * 34


class ProxiedHub:
    """A script for `ScriptedServer`. Like a proxy, it says nothing but 404 of a missing file."""

    def __init__(self, folder):
        self.folder, self.broken = folder, None

    def __call__(self, call):
        revision, _, name = call.path.removeprefix("/acme/tiny/resolve/").partition("/")
        if name == self.broken:
            return error(500, "try later")
        if revision not in ("main", COMMIT) or not (self.folder / name).is_file():
            return 404, b"", {}
        content = (self.folder / name).read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        sent = b"" if call.method == "HEAD" else content
        return 200, sent, {**headers, "Content-Length": len(content)}


def serve_hub(folder, scripted_server, monkeypatch):
    script = ProxiedHub(folder)
    script.server = scripted_server(script)
    template = script.server.origin + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", script.server.origin)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder.parent / "hub-cache"))
    return script
