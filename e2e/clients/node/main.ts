// Sets each key that it reads, and answers "ok" or an error.
// Arguments: cluster ADDRESS DIRECTORY, plain BINDING, or sentinel BINDING.
import { createInterface } from "node:readline";
import * as cluster from "./connect.js";
import * as plain from "./plain.js";
import * as sentinel from "./sentinel.js";

const [mode, ...where] = process.argv.slice(2);
const client = mode === "cluster" ? cluster.connect(where[0], where[1]) : (mode === "sentinel" ? sentinel : plain).connect(where[0]);
let wasReady = false;
// These are retried, and reach no command.
client.on("error", (error: Error) => console.error(error.message));
client.on("node error", (error: Error) => console.error(error.message));
// It would queue a command for as long as it tries to connect.
for (const failure of ["close", "error"]) client.once(failure, () => wasReady || process.exit(1));
client.once("ready", () => { wasReady = true; });

for await (const key of createInterface({ input: process.stdin })) {
  console.log(await client.set(key, key).then(() => "ok", (error: Error) => `error: ${JSON.stringify(error.message)}`));
}
client.disconnect();
