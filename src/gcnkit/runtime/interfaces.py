"""Choosing the network interface on which gloo meets the other machines.

Gloo listens at the address of the machine's own name. Debian and Ubuntu give that name the
address 127.0.1.1, which no other machine can reach.
"""

import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

import psutil

from gcnkit.errors import GcnkitError

VARIABLE = "GLOO_SOCKET_IFNAME"


def resolve(host: str) -> str | None:
    """The host's address, unless it has none that another machine could use."""
    with suppress(OSError):
        address = str(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][4][0])
        if not ip_address(address).is_loopback:
            return address
    return None


def choose_interface(leader_addresses: Sequence[str | None]) -> str | None:
    """The interface that leads to the leader, or None where gloo's own choice serves.

    The addresses are what each process `resolve`s the leader's name to, this one's first. On the
    leader's own machine that may be the loopback, so there the others' addresses decide.
    """
    leader = next((address for address in leader_addresses if address), None)
    if leader is None or resolve(socket.gethostname()):
        return None
    own = _find_source_address(leader)
    for interface, addresses in psutil.net_if_addrs().items():
        if any(entry.address.partition("%")[0] == own for entry in addresses):
            return interface
    raise GcnkitError(
        f"This machine's name gives no address that others can reach, and no interface leads to "
        f"{leader}.\nSet {VARIABLE} to the interface that the machines share, such as eth0."
    )


def _find_source_address(destination: str) -> str | None:
    """Connecting a datagram socket looks up the route, and sends nothing."""
    family = socket.AF_INET if ip_address(destination).version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((destination, 1))
        return probe.getsockname()[0].partition("%")[0]
    return None
