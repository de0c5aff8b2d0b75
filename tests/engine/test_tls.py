import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from tests.services import LOOPBACK
from vascdask.engine.tls import Security


def test_a_peer_that_vanishes_breaks_no_other_connection():
    """With Dask's own Security, this fails on Python 3.14 and OpenSSL 3.6."""
    security = Security.temporary()
    serving = security.get_listen_args("scheduler")["ssl_context"]
    calling = security.get_connection_args("worker")["ssl_context"]
    with socket.create_server((LOOPBACK, 0)) as listener, ThreadPoolExecutor() as pool, ExitStack() as stack:

        def connected():
            peer = pool.submit(lambda: calling.wrap_socket(socket.create_connection(listener.getsockname())))
            ours = stack.enter_context(serving.wrap_socket(listener.accept()[0], server_side=True))
            ours.send(b"x")
            assert stack.enter_context(peer.result()).recv(1) == b"x"
            return ours, peer.result()

        (healthy, _), (bereft, peer) = connected(), connected()
        peer.close()
        bereft.send(b"x")
        time.sleep(0.05)
        with suppress(OSError):
            bereft.recv(1)
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
