"""TLS for the clusters that we start."""

import ssl
from typing import Any

import distributed


class Security(distributed.Security):
    """Dask's, but a peer that goes without saying so is no error. Dask's messages state their own lengths.

    With a recent OpenSSL, Python leaves that error queued, and it then breaks every other connection of the thread:
    https://github.com/python/cpython/issues/148594
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _ignore_unexpected_eof(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _ignore_unexpected_eof(super().get_listen_args(role))


def _ignore_unexpected_eof(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # OpenSSL 1 has no such error
    return arguments
