"""Stands in for `vllm serve`, to test how Hayrick starts and stops it.

    stand_in_vllm.py JOURNAL BEHAVIOUR serve MODEL --port PORT …

It appends how it was started to JOURNAL, and the model that each request names to JOURNAL.asked.
BEHAVIOUR is `serve`, `hang` (answer no request), `fail` (at start-up), `stall` (never become
healthy) or `crash` (on the first request).
"""

import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

journal, behaviour, *arguments = sys.argv[1:]
# Like vLLM's engine core, it would hold the GPU if only its parent were stopped.
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
lines = Path(journal).read_text().splitlines() if Path(journal).exists() else []
earlier = [pid for line in lines for pid in json.loads(line)["pids"]]
entry = {
    "arguments": arguments,
    "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
    "telemetry_off": os.environ.get("VLLM_NO_USAGE_STATS"),
    "pids": [os.getpid(), worker.pid],
    "beside": [
        p.pid
        for p in psutil.process_iter(["status"])
        if p.pid in earlier and p.info["status"] != "zombie"
    ],
}
with Path(journal).open("a") as file:
    print(json.dumps(entry), file=file)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if behaviour == "stall" else 200)
        self.end_headers()

    def do_POST(self):
        assert self.headers["Authorization"] == f"Bearer {os.environ['VLLM_API_KEY']}"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with Path(f"{journal}.asked").open("a") as asked:
            print(body["model"], file=asked)
        if behaviour == "crash":
            print("torch.OutOfMemoryError: CUDA out of memory", flush=True)
            os._exit(1)
        time.sleep(600 if behaviour == "hang" else 0)
        self.do_GET()
        choice = {"message": {"content": "reply"}, "finish_reason": "stop"}
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


if behaviour == "fail":
    print("(EngineCore pid=7) ValueError: The KV cache needs 16 GiB, and 3 GiB are free")
    sys.exit("RuntimeError: Engine core initialization failed. See root cause above.")
ThreadingHTTPServer(
    ("127.0.0.1", int(arguments[arguments.index("--port") + 1])), Handler
).serve_forever()
