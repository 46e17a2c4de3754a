"""A program that joins a sandbox's network, and hands out sockets that belong to it.

Usage: python -I -S socket_maker.py PID USER, with a Unix socket as standard input. It answers each
byte with a new TCP socket. It joins neither the sandbox's files nor its list of processes, so
nothing in there can see it.
"""

import ctypes
import fcntl
import os
import socket
import sys

_NS_GET_USERNS = 0xB701
_PR_SET_DUMPABLE = 4


def main(pid: int, user: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if user != os.geteuid():
        # The sandbox's owner may join it with no privilege, which root in a container may not.
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0) != 0:
            sys.exit(f"setns: {os.strerror(ctypes.get_errno())}")
    grader = socket.socket(fileno=0)
    while grader.recv(1):
        with socket.socket() as made:
            socket.send_fds(grader, [b"."], [made.fileno()])


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
