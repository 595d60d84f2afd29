import { existsSync, readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import { Redis, type RedisOptions } from "ioredis";

function entry(binding: string, name: string): string | undefined {
  return existsSync(`${binding}/${name}`) ? readFileSync(`${binding}/${name}`, "utf8") : undefined;
}

export function login(binding: string): { username?: string; password?: string } {
  return { username: entry(binding, "password") && entry(binding, "username"), password: entry(binding, "password") };
}

// Node sends a name as SNI only if it is given as servername.
export function tls(binding: string, name: { servername?: string } = {}): ConnectionOptions {
  return {
    ...name,
    // Getters, so that each connection reads the files again.
    get ca() { return readFileSync(`${binding}/ca.crt`); },
    get cert() { return entry(binding, "tls.crt"); },
    get key() { return entry(binding, "tls.key"); },
  };
}

// A client copies its options, so this getter has to be put on the copy.
export function followPassword(client: Redis, binding: string): Redis {
  Object.defineProperty(client.options, "password", { get: () => entry(binding, "password") });
  return client;
}

export function connect(binding: string, more: Pick<RedisOptions, "maxRetriesPerRequest"> = {}): Redis {
  const host = entry(binding, "host");
  const server = { host, port: Number(entry(binding, "port")), tls: tls(binding, { servername: host }) };
  return followPassword(new Redis({ ...server, ...login(binding), ...more }), binding);
}
