"""This machine's addresses, from its list of interfaces. No host is contacted."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address

import ifaddr

_VIRTUAL = re.compile("docker|br-|bridge|veth|vir|vm|vbox|tun|tap|wg|tailscale|hyper-v", re.IGNORECASE)


def phone_addresses(adapters: Iterable[ifaddr.Adapter]) -> list[str]:
    """The IPv4 addresses for a phone, the likeliest first: a real interface on a home network."""
    ranked = []
    for adapter in adapters:
        virtual = bool(_VIRTUAL.search(adapter.nice_name))
        for address in (IPv4Address(ip.ip) for ip in adapter.ips if ip.is_IPv4):
            if not (address.is_loopback or address.is_link_local):
                ranked.append((virtual, not address.is_private, address.packed[0] != 192, str(address)))
    return [address for *_, address in sorted(ranked)]
