schema_version: 2
name: subnet_calculate
version: 1.0.0
title: Subnet calculator
description: |
  Gives the network address, netmask, address range and size of an IPv4 or IPv6 CIDR block.
  Use it when planning subnets or firewall rules. Not for DNS lookups or finding where an IP address is located.
examples:
  - how many addresses are in 10.0.0.0/22?
  - what is the netmask for a /27?
  - 算一下这个网段的子网掩码和地址范围
entry: {type: local, module: subnet_calculate, function: run}
parameters:
  cidr: {type: string, required: true, description: "An address and a prefix or mask, such as 192.0.2.77/26"}
tags: [developer]
maintainer: team-tools
idempotent: true
read_only: true
