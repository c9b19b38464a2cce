// The choice of a back end. It changes in place, so the models stay as they are.

import * as tf from "tensorloom";
import { byId, messageOf, say } from "./dom.ts";

const BACKENDS = ["wasm", "webgpu"] as const;
type Backend = (typeof BACKENDS)[number];

const status = byId("engine-status");

async function start(backend: Backend): Promise<void> {
  tf.config.backend = backend;
  await tf.ready();
  const threads = crossOriginIsolated ? navigator.hardwareConcurrency : 1;
  say(status, backend === "webgpu" ? "On the GPU" : `SIMD on ${threads} ${threads === 1 ? "thread" : "threads"}`);
  for (const name of BACKENDS) byId(name).ariaPressed = String(name === backend);
  history.replaceState(null, "", `?backend=${backend}`);
}

/** Falls back on WebAssembly, and says why. Gives whether any back end has started. */
async function choose(backend: Backend): Promise<boolean> {
  try {
    await start(backend);
    return true;
  } catch (error) {
    const hasFallen = backend === "webgpu" && (await choose("wasm"));
    say(status, `${messageOf(error)}${hasFallen ? " WebAssembly runs instead." : ""}`, true);
    return hasFallen;
  }
}

export function setUpEngine(): Promise<boolean> {
  let choosing = choose(new URLSearchParams(location.search).get("backend") === "webgpu" ? "webgpu" : "wasm");
  for (const backend of BACKENDS) {
    byId(backend).onclick = () => {
      choosing = choosing.then(() => choose(backend));
    };
  }
  return choosing;
}
