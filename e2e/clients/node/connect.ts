import { readFileSync } from "node:fs";
import { Cluster } from "ioredis";

export function connect(host: string, dir: string): Cluster {
  return new Cluster([{ host, port: 6379 }], {
    // By default it turns the name into an address, which no certificate holds.
    dnsLookup: (name, done) => done(null, name),
    redisOptions: {
      // Getters, so that each connection reads the files again.
      tls: {
        get ca(): Buffer { return readFileSync(`${dir}/ca.crt`); },
        get cert(): Buffer { return readFileSync(`${dir}/tls.crt`); },
        get key(): Buffer { return readFileSync(`${dir}/tls.key`); },
      },
    },
  });
}
