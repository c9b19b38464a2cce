// The third card: it opens a dropped model, and shows its structure and its signatures.

import * as tf from "tensorloom";
import { byId, messageOf, say } from "./dom.ts";
import { formatShape } from "./outputs.ts";
import { SignatureCard } from "./signature.ts";

const FORMAT_NAMES: Readonly<Record<tf.ModelFormat, string>> = {
  keras: "A Keras model",
  saved_model: "A SavedModel",
  graph_def: "A frozen graph",
  tfjs: "A TensorFlow.js model",
  tflite: "A TensorFlow Lite model",
};

type Picked = DataTransfer | File[];

const status = byId("model-status");
let cards: SignatureCard[] = [];
let latest: AbortController | undefined;

/** The picked folder, or else the main file. */
function nameOf(files: readonly File[]): string {
  const main = files.find(({ name }) => /\.(json|pb|pbtxt|keras|h5|tflite)$/i.test(name)) ?? files[0];
  return main.webkitRelativePath.split("/")[0] || main.name;
}

/** The layers and the number of weights, if the files hold a Keras model. */
async function layersOf(picked: Picked, signal: AbortSignal): Promise<string | undefined> {
  const lines: string[] = [];
  const model = await tf.keras.loadModel(picked, { compile: false, signal }).catch(() => undefined);
  model?.summary({ printFn: (line) => lines.push(line), expandNested: true });
  return model && lines.join("\n");
}

function describeGraph({ ops, parameters }: tf.ModelSummary): string {
  const total = parameters.reduce((sum, { shape }) => sum + (shape ?? []).reduce((a, b) => a * Math.max(b, 0), 1), 0);
  return [
    `Total params: ${total.toLocaleString("en-US")}`,
    "\nOperations",
    ...[...ops].map(([name, count]) => `${String(count).padStart(6)}  ${name}`),
    "\nWeights",
    ...parameters.map(({ name, dtype, shape }) => `${dtype.padEnd(8)} ${formatShape(shape).padEnd(20)} ${name}`),
  ].join("\n");
}

async function structureOf(picked: Picked, signal: AbortSignal): Promise<string> {
  const [layers, summary] = await Promise.all([layersOf(picked, signal), tf.inspectModel(picked, { signal })]);
  return layers ?? describeGraph(summary);
}

function show(model: tf.LoadedModel, name: string, structure: string): void {
  cards = Object.keys(model.signatures).map((signature) => new SignatureCard(model, signature));
  byId("model-name").textContent = name;
  byId("structure").textContent = structure;
  byId("signatures").replaceChildren(...cards.map(({ view }) => view));
  byId("model").hidden = false;
}

/** The open model stays until another has loaded, and only the last pick counts. */
async function open(picked: Picked, name: string): Promise<tf.LoadedModel | undefined> {
  latest?.abort();
  latest = new AbortController();
  const [{ signal }, start] = [latest, performance.now()];
  say(status, `Loading ${name}…`);
  try {
    // Both start before any await, since a drop's files can be read only during its event.
    const [model, structure] = await Promise.all([tf.loadModel(picked, { signal }), structureOf(picked, signal)]);
    signal.throwIfAborted();
    show(model, name, structure);
    say(status, `${FORMAT_NAMES[model.format]}, loaded in ${Math.round(performance.now() - start)} ms.`);
    return model;
  } catch (error) {
    if (!signal.aborted) say(status, messageOf(error), true);
    return undefined;
  }
}

export function setUpInspector(onOpened: (model: tf.LoadedModel, name: string) => void): void {
  async function take(picked: Picked): Promise<void> {
    const files = Array.isArray(picked) ? picked : [...picked.files];
    if (files.length === 0) return;
    const isPicture = files.length === 1 && files[0].type.startsWith("image/");
    if (isPicture && cards.some((card) => card.takePicture(files[0]))) return;
    const name = nameOf(files);
    const model = await open(picked, name);
    if (model) onOpened(model, name);
  }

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
    if (event.dataTransfer) void take(event.dataTransfer);
  };
  for (const input of [byId<HTMLInputElement>("files"), byId<HTMLInputElement>("folder")]) {
    input.onchange = () => {
      void take([...(input.files ?? [])]);
      // Otherwise picking the same file again would be no change.
      input.value = "";
    };
  }
}
