import { readFileSync } from "node:fs";
import { Redis, type RedisOptions } from "ioredis";
import { followPassword, login, tls } from "./plain.js";

export function connect(binding: string, more: Pick<RedisOptions, "maxRetriesPerRequest"> = {}): Redis {
  const entry = (name: string): string => readFileSync(`${binding}/${name}`, "utf8");
  const withName = (address: string) => {
    const [host, port] = address.split(":");
    return { host, port: Number(port), servername: host };
  };
  const sentinels = entry("sentinel-nodes").split(",").map(withName);
  const options = {
    name: entry("sentinel-names"),
    sentinels,
    sentinelPassword: entry("sentinel-password"),
    sentinelTLS: tls(binding, { servername: sentinels[0].host }),
    tls: tls(binding),
    // A Gateway needs the primary's name as SNI.
    natMap: withName,
    // Without this, it ignores `tls` and speaks plaintext to the primary.
    enableTLSForSentinelMode: true,
    // Without this, it stays on a primary that has gone silent.
    failoverDetector: true,
    connectTimeout: 2000,
    retryStrategy: (): number => 500,
    maxRetriesPerRequest: 60,
  };
  return followPassword(new Redis({ ...options, ...login(binding), ...more }), binding);
}
