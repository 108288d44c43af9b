"""A mock OAuth provider on loopback. Its tokens are unsigned, which Kafka allows."""

import json
import time
from base64 import b64encode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.support.monitoring import free_ports

_ERRORS = {401: "invalid_client", 503: "temporarily_unavailable"}


class Provider:
    def __init__(self, secret):
        self.status, self.asked = 200, 0
        self._login = "Basic " + b64encode(f"oni:{secret}".encode()).decode()
        [self._port], self._server = free_ports(1), None
        self.properties = {
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{self._port}/token",
            "sasl.oauthbearer.client.id": "oni",
            "sasl.oauthbearer.client.secret": secret,
        }

    def start(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                provider.asked += 1
                status = (
                    provider.status if self.headers["Authorization"] == provider._login else 401
                )
                body = {"access_token": _token()} if status == 200 else {"error": _ERRORS[status]}
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()


def _token():
    now = int(time.time())
    parts = {"alg": "none"}, {"sub": "oauth", "iat": now, "exp": now + 3600}
    return "".join(
        urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )
