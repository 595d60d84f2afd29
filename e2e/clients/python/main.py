"""Sets each key that it reads, and answers "ok" or an error."""

import sys

from valkey.exceptions import ValkeyClusterException, ValkeyError

from connect import connect


def main(host: str, directory: str) -> None:
    client = connect(host, directory)
    for line in sys.stdin:
        try:
            client.set(line.strip(), line.strip())
            print("ok", flush=True)
        except (ValkeyError, ValkeyClusterException) as error:
            print(f"error: {error!r}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
