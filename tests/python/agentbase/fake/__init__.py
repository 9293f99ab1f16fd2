"""A loopback stand-in for GreenNode AgentBase: IAM, Memory and the MCP gateway.

It follows the published contracts and was never compared with the real platform.
"""
