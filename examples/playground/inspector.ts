// The third card: it shows the signatures of a dropped model, and times them.

import * as tf from "tensorloom";
import { byId, element, reporting, say } from "./dom.ts";

const FORMAT_NAMES: Readonly<Record<tf.ModelFormat, string>> = {
  keras: "A Keras model",
  saved_model: "A SavedModel",
  graph_def: "A frozen graph",
  tfjs: "A TensorFlow.js model",
  tflite: "A TensorFlow Lite model",
};
const [MIN_RUNS, MAX_RUNS, TIME_BUDGET_MS] = [5, 200, 1500];
/** What a run puts in the place of an unknown size, past the batch's. */
const ASSUMED_SIZE = 224;

const status = byId("model-status");

const formatShape = (shape: tf.PartialShape): string =>
  shape ? `[${shape.map((size) => (size < 0 ? "?" : size)).join(", ")}]` : "any shape";

/** A batch of one. Integers are zeros, since they may be indices. */
function makeUp({ shape, dtype }: tf.TensorSpec): tf.Tensor {
  const sizes = (shape ?? []).map((size, axis) => (size >= 0 ? size : axis === 0 ? 1 : ASSUMED_SIZE));
  return dtype === "float32" ? tf.random.uniform(sizes) : tf.zeros(sizes, { dtype: dtype as tf.NumericDType });
}

async function timeSignature(model: tf.LoadedModel, signature: string): Promise<string> {
  const specs = Object.entries(model.signatures[signature].inputs);
  const inputs = Object.fromEntries(specs.map(([name, spec]) => [name, makeUp(spec)]));
  const timeOnce = async (): Promise<number> => {
    const start = performance.now();
    await Promise.all(Object.values(await model.run(inputs, { signature })).map((output) => output.bytes()));
    return performance.now() - start;
  };
  const first = await timeOnce();
  const times: number[] = [];
  const deadline = performance.now() + TIME_BUDGET_MS;
  while (times.length < MIN_RUNS || (times.length < MAX_RUNS && performance.now() < deadline))
    times.push(await timeOnce());
  const median = times.sort((a, b) => a - b)[times.length >> 1];
  const shapes = Object.values(inputs).map(({ shape }) => formatShape(shape));
  return `${median.toFixed(2)} ms a run on ${shapes.join(", ") || "no input"}, the median of ${times.length}. The first took ${first.toFixed(1)} ms.`;
}

function describe(model: tf.LoadedModel, name: string): HTMLElement {
  const rows = (side: string, specs: Readonly<Record<string, tf.TensorSpec>>) =>
    Object.entries(specs).map(([key, { dtype, shape }]) =>
      element("tr", element("th", side), ...[key, dtype, formatShape(shape)].map((text) => element("td", text))),
    );
  const { inputs, outputs } = model.signatures[name];
  const [button, result] = [element("button", "Time it"), element("p")];
  result.role = "status";
  button.onclick = async () => {
    button.disabled = true;
    say(result, "Running…");
    await reporting(result, async () => say(result, await timeSignature(model, name)));
    button.disabled = false;
  };
  const table = element("table", ...rows("in", inputs), ...rows("out", outputs));
  const title = Object.assign(element("div", element("h3", name), button), { className: "title" });
  return element("article", title, table, result);
}

const inspect = (files: tf.io.PickedFiles): Promise<void> =>
  reporting(status, async () => {
    say(status, "Loading…");
    byId("signatures").replaceChildren();
    const start = performance.now();
    const model = await tf.loadModel(files);
    say(status, `${FORMAT_NAMES[model.format]}, loaded in ${Math.round(performance.now() - start)} ms.`);
    byId("signatures").replaceChildren(...Object.keys(model.signatures).map((name) => describe(model, name)));
  });

export function setUpInspector(): void {
  const zone = byId("drop");
  // The whole page takes a drop, or a near miss would leave it for the file.
  document.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("active");
  };
  document.ondragleave = () => zone.classList.remove("active");
  document.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("active");
    if (event.dataTransfer) void inspect(event.dataTransfer);
  };
  for (const input of [byId<HTMLInputElement>("files"), byId<HTMLInputElement>("folder")]) {
    input.onchange = () => {
      if (input.files?.length) void inspect(input.files);
      // Otherwise picking the same file again would be no change.
      input.value = "";
    };
  }
}
