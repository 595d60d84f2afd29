import { readFileSync } from "node:fs";
import { Redis, type RedisOptions } from "ioredis";

export function connect(binding: string, more: Pick<RedisOptions, "maxRetriesPerRequest"> = {}): Redis {
  const entry = (name: string): string => readFileSync(`${binding}/${name}`, "utf8");
  return new Redis({
    host: entry("host"),
    port: Number(entry("port")),
    username: entry("username"),
    password: entry("password"),
    // A getter, so that each connection reads the roots again.
    tls: { get ca(): string { return entry("ca.crt"); } },
    ...more,
  });
}
