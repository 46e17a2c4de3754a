"""A program that offers the proxy's Unix socket on a sandbox's loopback, then runs a command.

Usage: python bridge.py SOCKET PROGRAM [ARGUMENT...]. It has only the standard library.
"""

import os
import selectors
import socket
import subprocess
import sys
import threading
from contextlib import suppress

IDLE_SECONDS = 600


def relay(one: socket.socket, other: socket.socket) -> None:
    """Pass bytes both ways until either end closes."""
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while ready := selector.select(IDLE_SECONDS):
            for key, _ in ready:
                source, target = key.data
                if not (chunk := source.recv(65536)):
                    return
                target.sendall(chunk)


def _offer(proxy_path: str, host: str, port: int, tunnel_to: str = "") -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=512)

    def serve(client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as proxy, suppress(OSError):
            proxy.connect(proxy_path)
            if tunnel_to:
                proxy.sendall(f"CONNECT {tunnel_to} HTTP/1.1\r\n\r\n".encode())
                if b" 200 " not in proxy.recv(4096):
                    return
            relay(client, proxy)

    def accept() -> None:
        while True:
            threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


def main(proxy_path: str, *command: str) -> int:
    # Many clients pass a proxy over for loopback, so these ports of the host are offered as is.
    for address in os.environ.get("FULLPASS_LOOPBACK", "").split():
        host, _, port = address.rpartition(":")
        _offer(proxy_path, host.strip("[]"), int(port), tunnel_to=address)
    url = f"http://127.0.0.1:{_offer(proxy_path, '127.0.0.1', 0)}"
    names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    status = subprocess.call(command, env=os.environ | dict.fromkeys(names, url))
    # As a shell does, so that a kill is not taken for the command's own failure.
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
