import ssl
from pathlib import Path
from typing import Any
from urllib.parse import quote

from celery import Celery
from kombu import Producer
from kombu.exceptions import OperationalError
from kombu.transport.redis import QoS
from redis.backoff import ConstantBackoff
from redis.retry import Retry

TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 5}
record_once = QoS.append
declare_once = Producer.maybe_declare
publish_once = Producer.publish


def record(*args: Any) -> None:
    Retry(ConstantBackoff(0.2), 150).call_with_retry(lambda: record_once(*args), lambda _: None)


# A worker pops a job, and then records it with a second write. If that one is not repeated, the job is lost.
QoS.append = record  # type: ignore[assignment]


def declare(producer: Producer, entity: Any, **_retry: Any) -> Any:
    return declare_once(producer, entity)


# If the declaration of a queue reconnects by itself, kombu then publishes on the channel that it has closed.
Producer.maybe_declare = declare  # type: ignore[assignment]


def publish(*args: Any, **options: Any) -> Any:
    retry = Retry(ConstantBackoff(0.2), 5, (OperationalError,))
    return retry.call_with_retry(lambda: publish_once(*args, **options), lambda _: None)


# kombu gives up when its new connection is closed too, which a switchover can do.
Producer.publish = publish  # type: ignore[method-assign]


def entry(binding: Path, name: str) -> str:
    return quote((binding / name).read_text(), safe="")


def login(binding: Path) -> str:
    return f"{entry(binding, 'username')}:{entry(binding, 'password')}@" if (binding / "password").exists() else ""


def connect(binding: Path) -> Celery:
    app = Celery(broker=f"rediss://{login(binding)}{entry(binding, 'host')}:{entry(binding, 'port')}")
    app.conf.broker_transport_options = dict(TIMEOUTS)
    app.conf.broker_use_ssl = {
        "ssl_cert_reqs": ssl.CERT_REQUIRED,
        "ssl_check_hostname": True,
        "ssl_ca_certs": str(binding / "ca.crt"),
    }
    if (binding / "tls.crt").exists():
        app.conf.broker_use_ssl |= {"ssl_certfile": str(binding / "tls.crt"), "ssl_keyfile": str(binding / "tls.key")}
    return app
