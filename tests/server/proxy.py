"""A reverse proxy on loopback that puts a server under /tools/ai, and takes that off each path."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/tools/ai"


@contextmanager
def proxy(server):
    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX):
                return self.send_error(404)
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {**self.headers, "X-Forwarded-Prefix": PREFIX}
            path = self.path.removeprefix(PREFIX) or "/"
            reply = server.http.request(self.command, path, content=content, headers=headers)
            self.send_response(reply.status_code)
            for name in ("Content-Type", "Content-Security-Policy"):
                self.send_header(name, reply.headers.get(name, ""))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{own.server_port}{PREFIX}"
        own.shutdown()
