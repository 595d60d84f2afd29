import { type Processor, Queue, Worker } from "bullmq";
import { connect } from "./plain.js";

export function openQueue(name: string, binding: string): Queue {
  return new Queue(name, { connection: connect(binding) });
}

export function startWorker(name: string, binding: string, run: Processor): Worker {
  // BullMQ wants a worker's commands to be repeated without limit.
  return new Worker(name, run, { connection: connect(binding, { maxRetriesPerRequest: null }), concurrency: 2 });
}
