"""A stand-in for OpenAI's Files and Batch APIs, written from their documentation."""

import email
import json

from support.servers import completion, error


class BatchProvider:
    """A script for `ScriptedServer`. `fate(prompt)` gives a status, or None to let it expire."""

    def __init__(self, fate=lambda prompt: 200):
        self.fate, self.files, self.batches = fate, {}, {}
        self.uploads, self.asked, self.live = [], [], []
        self.generated = 2  # Tokens, in each reply.
        self.held = False  # While set, no batch ends.
        self.lose_answers = 0  # So many batches are made without the caller hearing of it.

    def __call__(self, call):
        kind, _, rest = call.path.removeprefix("/v1/").partition("?")[0].partition("/")
        if kind == "chat":
            self.live.append(call.prompt)
            return "reply"
        if kind == "files" and call.method == "POST":
            return self._upload(call)
        if kind == "files" and call.method == "DELETE":
            return {"deleted": bool(self.files.pop(rest, None))}
        if kind == "files":
            return 200, self.files[rest.removesuffix("/content")], {}
        if call.method == "POST":
            return self._create(call.body)
        if not rest:
            return {"data": list(self.batches.values()), "has_more": False}
        if rest not in self.batches:
            return error(404, "No such batch")
        return {**self.batches[rest], "status": "in_progress"} if self.held else self.batches[rest]

    def _upload(self, call):
        head = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + call.content).get_payload()
        form = {
            p.get_param("name", header="content-disposition"): p.get_payload(decode=True)
            for p in parts
        }
        assert form["purpose"] == b"batch"
        self.uploads.append(form["file"])
        self.files[name := f"file-{len(self.uploads)}"] = form["file"]
        return {"id": name}

    def _create(self, body):
        name, good, bad, status = (
            f"batch-{body['input_file_id']}-{len(self.asked)}",
            [],
            [],
            "completed",
        )
        for request in map(json.loads, self.files[body["input_file_id"]].splitlines()):
            assert (request["url"], body["completion_window"]) == (body["endpoint"], "24h")
            self.asked.append(prompt := request["body"]["messages"][0]["content"])
            fate, line = self.fate(prompt), {"custom_id": request["custom_id"], "error": None}
            if fate is None:
                status = "expired"
                bad.append({**line, "response": None, "error": {"code": "batch_expired"}})
            elif fate == 200:
                usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": self.generated}
                answer = completion(f"reply {prompt[:12]}", usage=usage)
                good.append({**line, "response": {"status_code": 200, "body": answer}})
            else:
                answer = error(fate, "maximum context length" if fate == 400 else "failed")[1]
                bad.append({**line, "response": {"status_code": fate, "body": answer}})
        self.batches[name] = {"id": name, "status": status, "input_file_id": body["input_file_id"]}
        for field, lines in (("output_file_id", good), ("error_file_id", bad)):
            if lines:
                self.batches[name][field] = f"{name}-{field}"
                self.files[f"{name}-{field}"] = "".join(
                    f"{json.dumps(x)}\n" for x in reversed(lines)
                ).encode()
        if self.lose_answers:
            self.lose_answers -= 1
            return None
        return {**self.batches[name], "status": "validating"}
