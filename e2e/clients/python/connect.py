import valkey.cluster

# The cluster client drops any option that is not on this list, and would then accept any host name.
valkey.cluster.VALKEY_ALLOWED_KEYS += ("ssl_check_hostname",)  # type: ignore[assignment]


def connect(host: str, directory: str) -> valkey.cluster.ValkeyCluster:
    return valkey.cluster.ValkeyCluster(
        host=host,
        port=6379,
        ssl=True,
        ssl_check_hostname=True,
        ssl_ca_certs=f"{directory}/ca.crt",
        ssl_certfile=f"{directory}/tls.crt",
        ssl_keyfile=f"{directory}/tls.key",
        # With no limit, it can wait minutes on the address of a pod that has gone.
        socket_connect_timeout=2,
        socket_timeout=5,
    )
