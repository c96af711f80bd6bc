"""Where alerts go in tests: an HTTP server, an SMTP server and a sendmail of the test's own."""

import email
import email.policy
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _serve(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return f"127.0.0.1:{server.server_address[1]}"


def _mail(data):
    return email.message_from_bytes(data, policy=email.policy.default)


class Web:
    """Answers with `status`, but never to a path that starts with /hang."""

    def __init__(self):
        self.status, self.seen, self.accepted = 200, [], []
        self._closing = threading.Event()
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body, status = self.rfile.read(int(self.headers["Content-Length"] or 0)), web.status
                web.seen.append(self.path)
                if self.path.startswith("/hang"):
                    web._closing.wait()
                    return
                self.send_response(status)
                self.end_headers()
                if status == 200:
                    web.accepted.append((self.path, body, self.headers))

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = _serve(self._server)

    @property
    def paths(self):
        return [path for path, _, _ in self.accepted]

    @property
    def alerts(self):
        """What Apprise's json:// posted."""
        return [json.loads(body) for _, body, _ in self.accepted if body]

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


class Smtp:
    def __init__(self):
        self.mails = mails = []

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 test\r\n")
                for line in self.rfile:
                    if line.upper().startswith(b"DATA"):
                        self.wfile.write(b"354 go on\r\n")
                        mails.append(_mail(b"".join(iter(self.rfile.readline, b".\r\n"))))
                    self.wfile.write(
                        b"221 bye\r\n" if line[:4].upper() == b"QUIT" else b"250 ok\r\n"
                    )

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.address = _serve(self._server)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def install_program(site, name, script):
    """Puts a shell script first on the site's PATH."""
    folder = site.root / "bin"
    if not folder.exists():
        folder.mkdir()
        site.env["PATH"] = f"{folder}:{site.env['PATH']}"
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


class Sendmail:
    """Keeps the mail of any number of sites in one box. It refuses all while `down` exists."""

    def __init__(self, *sites):
        self._box, self.down = sites[0].out, sites[0].out / "down"
        script = f"""
            [ -e {self.down} ] && exit 75
            cat > {self._box}/.$$ && mv {self._box}/.$$ {self._box}/$(date +%s%N).mail
        """
        for site in sites:
            install_program(site, "sendmail", script)

    @property
    def mails(self):
        return [_mail(path.read_bytes()) for path in sorted(self._box.glob("*.mail"))]

    @property
    def subjects(self):
        return [mail["Subject"].removeprefix("[jobctl] ") for mail in self.mails]
