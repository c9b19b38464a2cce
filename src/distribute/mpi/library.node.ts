// Everything that needs koffi: Open MPI's library, its start, and its non-blocking calls.

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { readEnvironment } from "../../backends/environment.node.ts";
import type { TypedArray } from "../../core/dtypes.ts";
import { failedPrecondition, messageOf, StatusError, unavailable } from "../../core/errors.ts";
import { loadKoffi } from "../../core/koffi.node.ts";
import { missingPeer } from "../../core/peers.ts";
import { decodeText } from "../../core/text.ts";
import type { Place } from "./launch.ts";

/** The little of koffi that is used. Its own types are absent when it is. */
interface Library {
  func(declaration: string): (...args: unknown[]) => number;
  symbol(name: string): unknown;
}
interface Koffi {
  load(path: string | null, options?: { global: boolean }): Library;
}

/** A collective that has begun. Each call moves it on, and tells whether it has ended. */
export type Request = () => boolean;

/** Types and reductions go by the ends of Open MPI's symbols, such as `float` and `sum`. */
export interface Mpi extends Place {
  allReduce(send: TypedArray, receive: TypedArray, count: number, type: string, reduction: string): Request;
  broadcast(bytes: Uint8Array, root: number): Request;
  allGather(send: Uint8Array, receive: Uint8Array, counts: Int32Array, offsets: Int32Array): Request;
  /** Blocks until every rank has called it. */
  finalize(): void;
}

const THREAD_SERIALIZED = 2;
const MAX_ERROR_STRING = 256;

const INITIALIZE = `
  const { workerData: { koffiPath, path }, parentPort } = require("node:worker_threads");
  const initialize = require(koffiPath).load(path).func("int MPI_Init_thread(void *, void *, int, void *)");
  parentPort.postMessage(initialize(null, null, ${THREAD_SERIALIZED}, new Int32Array(1)));`;

/** MPI's start blocks until every rank has come, so it gets a thread of its own. */
async function initialize(koffi: Koffi, workerData: object, timeoutMs: number): Promise<number> {
  const worker = new Worker(INITIALIZE, { eval: true, workerData, execArgv: [], env: {} });
  // Node would wait at its exit for the blocked thread.
  const exitAtOnce = (code: number): unknown => koffi.load(null).func("void _exit(int)")(code || 1);
  process.on("exit", exitAtOnce);
  try {
    const [status] = await once(worker, "message", { signal: AbortSignal.timeout(timeoutMs) });
    process.off("exit", exitAtOnce);
    return status;
  } catch (cause) {
    worker.unref();
    if ((cause as Error).name !== "AbortError") throw unavailable(`MPI cannot start: ${messageOf(cause)}`, { cause });
    throw new StatusError("DEADLINE_EXCEEDED", `Not every rank has connected within ${timeoutMs} ms.`);
  }
}

function loadLibrary(koffi: Koffi, path: string): Library {
  try {
    // Globally, because Open MPI's plug-ins take its symbols from the process.
    const library = koffi.load(path, { global: true });
    library.symbol("ompi_mpi_comm_world");
    return library;
  } catch (cause) {
    throw failedPrecondition(
      `Running as several ranks needs Open MPI's ${path}. Install it (apt install openmpi-bin libopenmpi-dev), or ` +
        `set TENSORLOOM_MPI_LIBRARY to its path. ${messageOf(cause)}`,
      { cause },
    );
  }
}

/** MPI can start only once in a process. */
export async function startMpi(timeoutMs: number): Promise<Mpi> {
  const load = async () => loadKoffi<Koffi>();
  const { koffi, path: koffiPath } = await load().catch(missingPeer("koffi", "Running as several ranks"));
  const path = readEnvironment("TENSORLOOM_MPI_LIBRARY") ?? "libmpi.so.40";
  const library = loadLibrary(koffi, path);

  const check = (status: number): void => {
    if (status === 0) return;
    const [text, length] = [new Uint8Array(MAX_ERROR_STRING), new Int32Array(1)];
    library.func("int MPI_Error_string(int, void *, void *)")(status, text, length);
    throw unavailable(`MPI has failed: ${decodeText(text.subarray(0, length[0]))}.`);
  };
  const bind = (name: string, parameters: string) => {
    const call = library.func(`int MPI_${name}(${parameters})`);
    return (...args: unknown[]): void => check(call(...args));
  };
  const constant = (name: string): unknown => library.symbol(`ompi_mpi_${name}`);
  const [world, byte] = [constant("comm_world"), constant("byte")];
  const ask = (name: string): number => {
    const answer = new Int32Array(1);
    bind(name, "void *, void *")(world, answer);
    return answer[0];
  };

  check(await initialize(koffi, { koffiPath, path }, timeoutMs));
  bind("Comm_set_errhandler", "void *, void *")(world, constant("errors_return"));
  const test = bind("Test", "void *, void *, void *");
  // The rank that is waited for may need this very core.
  const yieldCore = koffi.load(null).func("int sched_yield()");
  /** MPI works on the buffers by address, so they must live until it is done: for good, if it never is. */
  const inUse = new Set<unknown>();
  const collective = (name: string, parameters: string) => {
    const begin = bind(name, `${parameters}, void *, void *`);
    return (...args: unknown[]): Request => {
      const [request, isDone] = [new BigUint64Array(1), new Int32Array(1)];
      inUse.add(args);
      begin(...args, world, request);
      return () => {
        test(request, isDone, null);
        if (isDone[0]) inUse.delete(args);
        else yieldCore();
        return isDone[0] !== 0;
      };
    };
  };
  const allReduce = collective("Iallreduce", "void *, void *, int, void *, void *");
  const broadcast = collective("Ibcast", "void *, int, void *, int");
  const allGather = collective("Iallgatherv", "void *, int, void *, void *, void *, void *, void *");
  return {
    rank: ask("Comm_rank"),
    size: ask("Comm_size"),
    allReduce: (send, receive, count, type, reduction) =>
      allReduce(send, receive, count, constant(type), constant(`op_${reduction}`)),
    broadcast: (bytes, root) => broadcast(bytes, bytes.length, byte, root),
    allGather: (send, receive, counts, offsets) => allGather(send, send.length, byte, receive, counts, offsets, byte),
    finalize: bind("Finalize", ""),
  };
}
