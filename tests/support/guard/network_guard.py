"""Refuses and records every connection that is not to loopback or to a sandbox node."""

import ipaddress
import os
import sys

LOG_VARIABLE = "NETWORK_GUARD_LOG"
NODE_NETWORKS = [ipaddress.ip_network(cidr) for cidr in ("10.77.0.0/16", "198.18.0.0/16")]


def is_allowed(host):
    if host in (None, "localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    # The nodes' addresses are ours only inside their namespace, which the relay's thread has entered.
    return address.is_loopback or (
        any(address in network for network in NODE_NETWORKS)
        and os.readlink("/proc/thread-self/ns/net") != os.readlink("/proc/self/ns/net")
    )


def audit(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    # Ansible's platform fact looks up the machine's own name, which /etc/hosts answers.
    if is_allowed(host) or (event == "socket.getaddrinfo" and host == os.uname().nodename):
        return
    with open(os.environ[LOG_VARIABLE], "a") as log:
        log.write(f"{host}\n")
    raise ConnectionRefusedError(f"the tests may not reach {host}")


def install():
    sys.addaudithook(audit)
