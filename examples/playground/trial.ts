// The second card: it shows what a model makes of a drawing.

import * as tf from "tensorloom";
import { loadDigits, SIDE } from "./digits.ts";
import { byId, element, reporting, say } from "./dom.ts";
import { Sketchpad } from "./sketchpad.ts";

const [CLASSES, SAMPLES] = [10, 100];

/** Gives a score for each digit, for an image of shape [1, 28, 28, 1]. */
export type DigitReader = (image: tf.Tensor) => Promise<tf.Tensor>;

const status = byId("trial-status");
const bars = Array.from({ length: CLASSES }, (_, digit) => {
  const share = Object.assign(element("span"), { className: "spoken" });
  return { share, view: element("li", element("i"), String(digit), share) };
});

/** A reader for an opened model that takes the floats of one digit, and gives ten scores. */
export function digitReaderOf(model: tf.LoadedModel): DigitReader | undefined {
  const holds = ({ shape, dtype }: tf.TensorSpec, count: number): boolean =>
    dtype === "float32" &&
    shape?.reduce((product, size, axis) => product * (axis === 0 ? Math.abs(size) : size), 1) === count;
  for (const [signature, { inputs, outputs }] of Object.entries(model.signatures)) {
    const [input, ...others] = Object.entries(inputs);
    const output = Object.keys(outputs).find((name) => holds(outputs[name], CLASSES));
    if (!input || others.length > 0 || !holds(input[1], SIDE * SIDE) || !output) continue;
    const [name, { shape }] = input;
    return async (image) => (await model.run({ [name]: tf.reshape(image, shape ?? []) }, { signature }))[output];
  }
  return undefined;
}

/** Some models give probabilities, and others logits. */
async function probabilitiesOf(scores: tf.Tensor): Promise<number[]> {
  const values = Array.from((await scores.data()) as Float32Array);
  const areShares = values.every((value) => value >= 0) && Math.abs(values.reduce((a, b) => a + b) - 1) < 0.01;
  return areShares ? values : Array.from((await tf.nn.softmax(tf.reshape(scores, [-1])).data()) as Float32Array);
}

function show(scores: readonly number[]): void {
  const best = scores.indexOf(Math.max(...scores));
  byId("guess").textContent = best < 0 ? "?" : String(best);
  for (const [digit, { view, share }] of bars.entries()) {
    view.style.setProperty("--score", String(scores[digit] ?? 0));
    view.classList.toggle("best", digit === best);
    share.textContent = best < 0 ? "" : `: ${(100 * scores[digit]).toFixed(1)}%`;
  }
}

/** Gives a function that hands the pad to another model. */
export function setUpTrial(untrained: DigitReader): (reader: DigitReader, name: string) => void {
  let [read, isStale, isGuessing] = [untrained, false, false];
  let [caption, shownSamples] = [status.textContent ?? "", 0];

  // Strokes come faster than guesses, so only the latest drawing is looked at.
  async function guess(): Promise<void> {
    isStale = true;
    if (isGuessing) return;
    isGuessing = true;
    await reporting(status, async () => {
      while (isStale) {
        isStale = false;
        const pixels = pad.pixels();
        show(pixels ? await probabilitiesOf(await read(tf.tensor(pixels, { shape: [1, SIDE, SIDE, 1] }))) : []);
      }
      if (status.textContent !== caption) say(status, caption);
    });
    isGuessing = false;
  }

  const pad = new Sketchpad(byId("pad"), guess);
  byId("scores").append(...bars.map(({ view }) => view));
  byId("clear").onclick = () => pad.clear();
  byId("sample").onclick = () =>
    reporting(status, async () => {
      const index = shownSamples++ % SAMPLES;
      const [images] = await loadDigits("t10k", SAMPLES);
      pad.paste((await tf.gather(images, index).data()) as Float32Array);
    });
  return (reader, name) => {
    [read, caption] = [reader, `The guesses are those of ${name}.`];
    void guess();
  };
}
