"""Describes the block that an address belongs to. It is arithmetic only: nothing is contacted."""

from ipaddress import ip_network
from typing import Any


def run(request: dict[str, Any]) -> dict[str, Any]:
    try:
        network = ip_network(request["arguments"]["cidr"].strip(), strict=False)
    except ValueError as error:
        return {"status": "error", "error": str(error)}
    return {
        "network": str(network),
        "netmask": str(network.netmask),
        "first": str(network[0]),
        "last": str(network[-1]),
        "addresses": network.num_addresses,
    }
