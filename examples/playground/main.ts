import * as tf from "tensorloom";
import { buildModel } from "../mnist/model.ts";
import { byId, reporting, say } from "./dom.ts";
import { setUpInspector } from "./inspector.ts";
import { setUpTraining } from "./training.ts";
import { setUpTrial } from "./trial.ts";

const backend = new URLSearchParams(location.search).get("backend") === "webgpu" ? "webgpu" : "wasm";
const status = byId("engine-status");
byId(backend).ariaCurrent = "page";

await reporting(status, async () => {
  tf.config.backend = backend;
  await tf.ready();
  const threads = crossOriginIsolated ? navigator.hardwareConcurrency : 1;
  say(status, backend === "webgpu" ? "On the GPU" : `SIMD on ${threads} ${threads === 1 ? "thread" : "threads"}`);

  tf.random.setSeed(1);
  const model = buildModel();
  const guessAgain = setUpTrial(model);
  setUpTraining(model, guessAgain);
  setUpInspector();
});
