"""A TCP proxy on loopback that can fall silent, as a cut cable does."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class Proxy:
    def __init__(self, url):
        self._target = urlsplit(url).port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._target}/", f":{self._server.getsockname()[1]}/")
        self._is_whole = threading.Event()
        self.mend, self.cut = self._is_whole.set, self._is_whole.clear
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._server.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        self._is_whole.wait()
        address = "127.0.0.1", self._target
        with client, contextlib.suppress(OSError), socket.create_connection(address) as server:
            threading.Thread(target=self._relay, args=[server, client], daemon=True).start()
            self._relay(client, server)

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(65536)) and self._is_whole.wait():
                sink.sendall(data)
        self._is_whole.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.mend()
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
