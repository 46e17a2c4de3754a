"""Keep Chromium from learning that the sandbox has no network interface but loopback.

It would tell pages that they are offline, and a correct app may then show a banner or hold back its
requests. When it cannot ask the kernel, it takes itself to be online.
"""

import errno
import platform
import socket
import struct

_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
# From linux/filter.h and linux/seccomp.h.
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_NUMBER, _FIRST_ARGUMENT = 0, 16
_ALLOW, _FAIL_WITH = 0x7FFF_0000, 0x0005_0000


def netlink_filter() -> bytes:
    """A seccomp program that refuses netlink sockets. On other processors it refuses nothing."""
    program = [(_RETURN, 0, 0, _ALLOW)]
    if call := _SOCKET_CALL.get(platform.machine()):
        # A jump's two numbers say how many instructions it skips, if equal and if not.
        program[:0] = [
            (_LOAD, 0, 0, _CALL_NUMBER),
            (_JUMP_IF_EQUAL, 0, 3, call),
            (_LOAD, 0, 0, _FIRST_ARGUMENT),
            (_JUMP_IF_EQUAL, 0, 1, socket.AF_NETLINK),
            (_RETURN, 0, 0, _FAIL_WITH | errno.EAFNOSUPPORT),
        ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
