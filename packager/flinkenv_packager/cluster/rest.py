"""The few questions that verification asks of a JobManager's REST endpoint."""

import http.client
import json
import time
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flinkenv_core.errors import MachineError, UsageError

_TIMEOUT_SECONDS = 20
_MAX_ANSWER_BYTES = 32 << 20
_DEFAULT_PORT = 8081


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> Address:
        """HOST:PORT, or the web UI's address as a browser shows it."""
        text = text.strip()
        try:
            url = urllib.parse.urlsplit(text if "://" in text else f"http://{text}")
            host = url.hostname or ""
            port = url.port
            is_plain = url.scheme == "http" and url.username is None and url.path in ("", "/")
        except ValueError:
            is_plain = False
        if not is_plain or not host or not all(c.isalnum() or c in "._-:" for c in host):
            raise UsageError(
                "The cluster's address is not HOST:PORT.",
                "Give the JobManager's REST address, such as localhost:8081. For one behind TLS, "
                "a login or a path, forward its port.",
            )
        return cls(host, _DEFAULT_PORT if port is None else port)

    def request(self, method: str, path: str) -> bytes:
        # No proxy, since Flink's own client uses none.
        connection = http.client.HTTPConnection(self.host, self.port, timeout=_TIMEOUT_SECONDS)
        try:
            connection.request(method, path)
            return connection.getresponse().read(_MAX_ANSWER_BYTES)
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            raise MachineError(
                f"Cannot reach a Flink cluster at {self}: {error}",
                "Check the address, which is that of the web UI, and that the cluster is up.",
            ) from None
        finally:
            connection.close()


@dataclass(frozen=True)
class FlinkJob:
    id: str
    name: str
    state: str

    @property
    def has_ended(self) -> bool:
        return self.state in ("FINISHED", "FAILED", "CANCELED")


@dataclass(frozen=True)
class Rest:
    address: Address
    request: Callable[[str, str], bytes]  # From a method and a path to the answer's body.
    poll_seconds: float = 0.3

    @classmethod
    def at(cls, address: Address) -> Rest:
        return cls(address, address.request)

    def flink_version(self) -> str:
        return str(self._get("/config", "flink-version"))

    def task_managers(self) -> int:
        return int(self._get("/overview", "taskmanagers"))

    def jobs(self) -> list[FlinkJob]:
        return [
            FlinkJob(j["jid"], j["name"], j["state"]) for j in self._get("/jobs/overview", "jobs")
        ]

    def failure_of(self, job: FlinkJob) -> str:
        """The stack traces, whose place in the answer differs between releases."""
        return "\n".join(_traces(self._get(f"/jobs/{job.id}/exceptions")))

    def cancel(self, job: FlinkJob) -> None:
        self.request("PATCH", f"/jobs/{job.id}?mode=cancel")

    def wait_for_task_managers(
        self, count: int, is_alive: Callable[[], bool], limit: float
    ) -> bool:
        deadline = time.monotonic() + limit
        while is_alive() and time.monotonic() < deadline:
            try:
                if self.task_managers() >= count:
                    return True
            except MachineError:
                pass
            time.sleep(self.poll_seconds)
        return False

    def _get(self, path: str, key: str = "") -> Any:
        body = self.request("GET", path)
        try:
            return json.loads(body)[key] if key else json.loads(body)
        except ValueError, KeyError, TypeError, RecursionError:
            raise MachineError(
                f"{self.address} does not answer {path} as a running Flink JobManager does.",
                "Give the address of the web UI (rest.port, 8081 by default), not the RPC port.",
            ) from None


def _traces(node: object) -> list[str]:
    if isinstance(node, dict):
        own = [node[k] for k in ("root-exception", "stacktrace") if isinstance(node.get(k), str)]
        return own or [trace for child in node.values() for trace in _traces(child)]
    return [trace for child in node for trace in _traces(child)] if isinstance(node, list) else []
