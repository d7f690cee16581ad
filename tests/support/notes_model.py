"""An HTTP server on loopback. It answers like an OpenAI-compatible endpoint, unless a test replaces `answer`."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NOTES = json.dumps(
    {
        "summary": "The pool was made larger.",
        "notes": [{"kind": "decision", "text": "Keep the brindlewick at 20, since 5 starved it.", "message": 2}],
    }
)


def completion(content=NOTES):
    return 200, {}, json.dumps({"choices": [{"message": {"content": content}}]})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Type"] == "application/json":
            body = json.loads(body)
        self.server.requests.append({"body": body, "key": self.headers["Authorization"], "time": time.monotonic()})
        status, headers, text = self.server.answer(body)
        content = text.encode() if isinstance(text, str) else text
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class NotesModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.answer = lambda body: completion()
        self.released = threading.Event()  # For answers that hang.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    @property
    def sent(self):
        return [request["body"]["messages"][1]["content"] for request in self.requests]
