from pathlib import Path

import valkey.cluster

from plain import options

# The cluster client drops any option that is not on this list, and would then accept any host name.
valkey.cluster.VALKEY_ALLOWED_KEYS += ("ssl_check_hostname",)  # type: ignore[assignment]


def connect(address: str, directory: str) -> valkey.cluster.ValkeyCluster:
    host, port = address.split(":")
    return valkey.cluster.ValkeyCluster(host=host, port=int(port), **options(Path(directory)))
