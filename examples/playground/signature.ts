// One entry point of an opened model: its inputs with their controls, its outputs with their values, and its time.

import type * as tf from "tensorloom";
import { element, reporting, say } from "./dom.ts";
import { controlFor, type InputControl, makeUp } from "./inputs.ts";
import { describeOutput, formatShape } from "./outputs.ts";

const [MIN_RUNS, MAX_RUNS, TIME_BUDGET_MS] = [5, 200, 1500];

function port(side: string, name: string, { dtype, shape }: tf.TensorSpec, body: HTMLElement): HTMLElement {
  const head = element(
    "div",
    element("b", side),
    element("code", name),
    element("span", `${dtype} ${formatShape(shape)}`),
  );
  return Object.assign(element("div", head, body), { className: "port" });
}

export class SignatureCard {
  readonly view: HTMLElement;
  readonly #model: tf.LoadedModel;
  readonly #name: string;
  readonly #controls = new Map<string, InputControl>();
  readonly #answers = new Map<string, HTMLElement>();
  readonly #status = Object.assign(element("p"), { role: "status" });
  #isBusy = false;

  constructor(model: tf.LoadedModel, name: string) {
    [this.#model, this.#name] = [model, name];
    const { inputs, outputs } = model.signatures[name];
    const inputPorts = Object.entries(inputs).map(([key, spec]) => {
      const control = controlFor(key, spec);
      this.#controls.set(key, control);
      return port("in", key, spec, control.view);
    });
    const outputPorts = Object.entries(outputs).map(([key, spec]) => {
      const answer = element("output");
      this.#answers.set(key, answer);
      return port("out", key, spec, answer);
    });
    const buttons = Object.entries({ Run: false, "Time it": true }).map(([label, repeats]) =>
      Object.assign(element("button", label), { onclick: () => this.#start(repeats) }),
    );
    const title = Object.assign(element("div", element("h4", name), ...buttons), { className: "title" });
    this.view = element("article", title, ...inputPorts, ...outputPorts, this.#status);
  }

  /** Runs the model on a picture, if it takes one. Gives whether it does. */
  takePicture(file: File): boolean {
    const control = [...this.#controls.values()].find(({ setPicture }) => setPicture);
    control?.setPicture?.(file);
    if (control) void this.#start(false);
    return control !== undefined;
  }

  async #start(repeats: boolean): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    say(this.#status, "Running…");
    for (const answer of this.#answers.values()) answer.replaceChildren();
    await reporting(this.#status, async () => say(this.#status, await this.#run(repeats)));
    this.#isBusy = false;
  }

  async #run(repeats: boolean): Promise<string> {
    const specs = this.#model.signatures[this.#name];
    const [entries, madeUp]: [[string, tf.Tensor][], string[]] = [[], []];
    for (const [key, control] of this.#controls) {
      const given = await control.read();
      if (!given) madeUp.push(key);
      entries.push([key, given ?? makeUp(specs.inputs[key])]);
    }
    const runOnce = async () => {
      const start = performance.now();
      const outputs = await this.#model.run(Object.fromEntries(entries), { signature: this.#name });
      await Promise.all(Object.values(outputs).map((output) => output.bytes()));
      return { outputs, time: performance.now() - start };
    };

    const first = await runOnce();
    for (const [key, answer] of this.#answers) {
      const lines = await describeOutput(first.outputs[key], specs.outputs[key]);
      answer.replaceChildren(...lines.map((line) => element("span", line)));
    }
    const shapes = entries.map(([, { shape }]) => formatShape(shape)).join(", ") || "no input";
    const note = madeUp.length > 0 ? ` The values of ${madeUp.join(", ")} are made up.` : "";
    if (!repeats) return `${first.time.toFixed(1)} ms on ${shapes}. A first run includes compiling.${note}`;

    const [times, deadline]: [number[], number] = [[], performance.now() + TIME_BUDGET_MS];
    while (times.length < MIN_RUNS || (times.length < MAX_RUNS && performance.now() < deadline))
      times.push((await runOnce()).time);
    const median = times.sort((a, b) => a - b)[times.length >> 1];
    return `${median.toFixed(2)} ms a run on ${shapes}, the median of ${times.length}.${note}`;
  }
}
