import {
  type BackendName,
  changeRequest,
  checkBackend,
  checkThreads,
  requested,
  selection,
} from "../backends/selection.ts";

export type { BackendName };

/** Settings for the whole program. Each overrides its environment variable; `undefined` undoes that. */
export interface Config {
  /** As `TENSORLOOM_BACKEND`. By default it is `x86` where that can run, and `wasm` elsewhere. */
  backend: BackendName | undefined;
  /** As `TENSORLOOM_THREADS`. By default there is one for each core. Results do not depend on it. */
  threads: number | undefined;
}

export const config: Config = Object.seal({
  get backend() {
    return requested().backend;
  },
  set backend(name) {
    changeRequest({ backend: name === undefined ? name : checkBackend(name, "config.backend") });
  },
  get threads() {
    return requested().threads;
  },
  set threads(count) {
    changeRequest({ threads: count === undefined ? count : checkThreads(count, "config.threads") });
  },
});

/** Starts the chosen back end and its threads. CPU back ends also start by themselves, when they are first needed. */
export async function ready(): Promise<void> {
  const { machine, threads } = selection();
  await machine.pool(threads).ready();
}

/** The back end that runs. It throws if one was asked for that cannot start. */
export function backend(): BackendName {
  return selection().name;
}
