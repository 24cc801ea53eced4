"""An ssh ProxyCommand that leads to a port of 127.0.0.1. It runs as a script."""

import contextlib
import os
import socket
import sys
import threading


def _send_input(node: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := os.read(0, 1 << 16):
            node.sendall(chunk)
        node.shutdown(socket.SHUT_WR)


def _relay(port: int) -> None:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as node:
        threading.Thread(target=_send_input, args=(node,), daemon=True).start()
        while chunk := node.recv(1 << 16):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _relay(int(sys.argv[1]))
