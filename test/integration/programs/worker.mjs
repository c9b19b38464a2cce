// Does the job in a worker thread, which then has to end by itself.

import { isMainThread, Worker, workerData } from "node:worker_threads";
import { doJob } from "./job.mjs";

if (isMainThread) new Worker(new URL(import.meta.url), { workerData: JSON.parse(process.argv[2]) });
else console.log(JSON.stringify(await doJob(await import("tensorloom"), ...workerData)));
