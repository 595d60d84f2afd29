from pathlib import Path

import valkey
from valkey.backoff import ConstantBackoff
from valkey.retry import Retry


def connect(binding: Path) -> valkey.Valkey:
    return valkey.Valkey(
        host=(binding / "host").read_text(),
        port=int((binding / "port").read_text()),
        username=(binding / "username").read_text(),
        password=(binding / "password").read_text(),
        ssl=True,
        ssl_check_hostname=True,
        ssl_ca_certs=str(binding / "ca.crt"),
        socket_connect_timeout=2,
        socket_timeout=5,
        # It takes both to repeat a command whose connection was closed.
        retry=Retry(ConstantBackoff(0.2), 10),
        retry_on_error=[valkey.ConnectionError, valkey.TimeoutError],
    )
