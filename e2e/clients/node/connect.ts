import { Cluster, type Redis } from "ioredis";
import { followPassword, login, tls } from "./plain.js";

export function connect(seed: string, dir: string): Cluster {
  const withName = (address: string) => {
    const [host, port] = address.split(":");
    return { host, port: Number(port), tls: tls(dir, { servername: host }) };
  };
  return new Cluster([withName(seed)], {
    // A Gateway needs each node's own name as SNI, and redisOptions would give all the same.
    natMap: withName,
    // By default it turns the name into an address, which no certificate holds.
    dnsLookup: (name, done) => done(null, name),
    redisOptions: login(dir),
    // The default of one second includes the handshake and the login, and a busy machine can miss it.
    slotsRefreshTimeout: 5000,
  }).on("+node", (node: Redis) => followPassword(node, dir));
}
