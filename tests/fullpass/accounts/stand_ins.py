"""A mail server and a GitHub server on loopback."""

import json
import re
import secrets
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiosmtpd.controller import Controller

from tests.services import free_port

CLIENT_ID, CLIENT_SECRET = "our-app", "our-secret"


class Mailbox(list):
    is_full = False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 4.3.1 Insufficient system storage"
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def last_link(self):
        return re.search(r"http://\S+/accounts/\S+", self[-1].get_content())[0]


@contextmanager
def mail_server():
    controller = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    controller.start()
    try:
        yield controller
    finally:
        controller.stop()


class GitHub(ThreadingHTTPServer):
    """The OAuth web flow, at the paths of GitHub Enterprise Server. `user` is signed in to it."""

    user = None
    is_down = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), GitHubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.codes, self.tokens = {}, {}


class GitHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = urlsplit(self.path)
        if asked.path == "/login/oauth/authorize":
            return self.authorize(dict(parse_qsl(asked.query)))
        grant = self.server.tokens.get(self.headers.get("Authorization", "").partition(" ")[2])
        if grant is None:
            return self.reply(401, {"message": "Bad credentials"})
        user = grant["user"]
        if asked.path == "/api/v3/user":
            # Most people keep their address off their profile.
            return self.reply(200, {"id": user["id"], "login": user["login"], "email": None})
        if asked.path == "/api/v3/user/emails" and "user:email" in grant.get("scope", ""):
            return self.reply(200, [{"email": user["email"], "primary": True, "verified": True}])
        return self.reply(404, {"message": "Not Found"})

    def authorize(self, query):
        callback = query.get("redirect_uri", "")
        if query.get("client_id") != CLIENT_ID or not callback.endswith("/github/login/callback/"):
            return self.reply(404, {"message": "Not Found"})
        answer = {"error": "access_denied"}
        if self.server.user:
            answer = {"code": secrets.token_hex()}
            self.server.codes[answer["code"]] = query | {"user": self.server.user}
        location = f"{callback}?{urlencode(answer | {'state': query['state']})}"
        return self.reply(302, {}, Location=location)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.server.is_down or self.path != "/login/oauth/access_token":
            return self.reply(503 if self.server.is_down else 404, {})
        grant = self.server.codes.pop(form.get("code"), None)
        # GitHub reports these errors with status 200.
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            answer = {"error": "incorrect_client_credentials"}
        elif grant is None or form.get("redirect_uri") != grant["redirect_uri"]:
            answer = {"error": "bad_verification_code"}
        else:
            answer = {"access_token": f"gho_{secrets.token_hex()}", "token_type": "bearer"}
            self.server.tokens[answer["access_token"]] = grant
        wants_json = "application/json" in self.headers.get("Accept", "")
        return self.reply(200, answer if wants_json else urlencode(answer))

    def reply(self, status, body, **headers):
        is_form = isinstance(body, str)
        content = (body if is_form else json.dumps(body)).encode()
        kind = "application/x-www-form-urlencoded" if is_form else "application/json"
        self.send_response(status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def github_server():
    with GitHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
