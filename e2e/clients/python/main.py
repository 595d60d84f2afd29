"""Sets each key that it reads, and answers "ok" or an error.
Arguments: cluster ADDRESS DIRECTORY, plain BINDING, or sentinel BINDING."""

import sys
from pathlib import Path

from valkey.exceptions import ValkeyClusterException, ValkeyError

import connect
import plain
import sentinel


def main(mode: str, *where: str) -> None:
    by_binding = sentinel.connect if mode == "sentinel" else plain.connect
    client = connect.connect(*where) if mode == "cluster" else by_binding(Path(*where))
    for line in sys.stdin:
        try:
            client.set(line.strip(), line.strip())
            print("ok", flush=True)
        except (ValkeyError, ValkeyClusterException) as error:
            print(f"error: {error!r}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
