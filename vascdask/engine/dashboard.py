"""Dask's dashboard, for the clusters that we start."""

import logging
import re
import socket
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from vascdask.errors import VascdaskError

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK, EVERY_INTERFACE = "127.0.0.1", "0.0.0.0"
DEFAULT_PORT = 8787  # Dask's own
NO_DASHBOARD_ADDRESS = f"{LOOPBACK}:0"  # Dask serves HTTP even with no dashboard, by default on every interface


@dataclass(frozen=True)
class Dashboard:
    """Where the dashboard listens. If the port is taken, Dask chooses another."""

    host: str = LOOPBACK
    port: int = DEFAULT_PORT

    @classmethod
    def of(cls, option: bool | str | None) -> "Dashboard | None":
        """Parse the option `dashboard`: False, True, or an address. An address with no host means loopback."""
        if not option:
            return None
        if option is True:
            return cls()
        parts = re.fullmatch(r"(?P<host>[\w.-]*?)(?:(?:^|:)(?P<port>\d+))?", str(option))
        if not parts or (port := int(parts["port"] or DEFAULT_PORT)) >= 2**16:
            raise VascdaskError(f"the dashboard's address must be HOST:PORT, HOST or :PORT, not {option!r}")
        return cls(parts["host"] or LOOPBACK, port)

    def check(self) -> None:
        """Raise if this machine cannot serve the dashboard."""
        if not find_spec("bokeh"):
            raise VascdaskError("the dashboard needs bokeh; install it with: pip install 'vascdask[dashboard]'")
        try:
            socket.create_server((self.host, 0)).close()
        except OSError as error:
            raise VascdaskError(f"cannot serve the dashboard on {self.host}: {error.strerror}") from None

    def link(self, client: "Client") -> str:
        """Dask's own link names the scheduler's interface, which need not be the dashboard's."""
        host = socket.gethostname() if self.host == EVERY_INTERFACE else self.host
        return f"http://{host}:{client.scheduler_info()['services']['dashboard']}/status"


def scheduler_options(dashboard: Dashboard | None) -> dict[str, Any]:
    """The arguments of `distributed.Scheduler` that serve the dashboard, or keep it off."""
    if not dashboard:
        return {"dashboard": False, "dashboard_address": NO_DASHBOARD_ADDRESS}
    dashboard.check()
    return {"dashboard": True, "dashboard_address": f"{dashboard.host}:{dashboard.port}"}


def log_link(link: str) -> None:
    """Python prints warnings to standard error where logging is not set up, and drops lower levels."""
    logging.getLogger("vascdask").warning("dashboard: %s", link, extra={"event": "dashboard"})
