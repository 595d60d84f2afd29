import ssl
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.transport.redis import QoS
from redis.backoff import ConstantBackoff
from redis.retry import Retry

record_once = QoS.append


def record(*args: Any) -> None:
    Retry(ConstantBackoff(0.2), 50).call_with_retry(lambda: record_once(*args), lambda _: None)


# A worker pops a job, and then records it with a second write. If that one is not repeated, the job is lost.
QoS.append = record  # type: ignore[assignment]


def connect(binding: Path) -> Celery:
    host, port, username, password = ((binding / name).read_text() for name in ("host", "port", "username", "password"))
    app = Celery(broker=f"rediss://{username}:{password}@{host}:{port}")
    app.conf.broker_transport_options = {"socket_connect_timeout": 2, "socket_timeout": 5}
    app.conf.broker_use_ssl = {
        "ssl_cert_reqs": ssl.CERT_REQUIRED,
        "ssl_check_hostname": True,
        "ssl_ca_certs": str(binding / "ca.crt"),
    }
    return app
