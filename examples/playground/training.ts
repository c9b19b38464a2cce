// The first card: it fits the model, and shows how that goes.

import type * as tf from "tensorloom";
import { LossCurve } from "./curve.ts";
import { loadDigits } from "./digits.ts";
import { byId, reporting, say } from "./dom.ts";

const BATCH_SIZE = 64;
const TEST_EXAMPLES = 2000;

const status = byId("training-status");
const curve = new LossCurve(byId("curve"));

/** Follows a fit, step by step. */
function follower(examples: number, epochs: number): tf.keras.callbacks.CallbackLike {
  let [sum, started] = [0, 0];
  return {
    onEpochBegin(epoch) {
      say(status, `Epoch ${epoch + 1} of ${epochs}…`);
      [sum, started] = [0, performance.now()];
    },
    onTrainBatchEnd(batch, { loss }) {
      // Keras reports the mean of the epoch so far.
      const [before, seen] = [batch * BATCH_SIZE, Math.min((batch + 1) * BATCH_SIZE, examples)];
      curve.add((loss * seen - sum) / (seen - before));
      sum = loss * seen;
      byId("step").textContent = curve.steps.toLocaleString();
      byId("loss").textContent = curve.average.toFixed(3);
      byId("pace").textContent = Math.round((1000 * seen) / (performance.now() - started)).toLocaleString();
    },
  };
}

async function train(model: tf.keras.Model, examples: number, epochs: number, signal: AbortSignal): Promise<void> {
  say(status, "Fetching the digits…");
  const stepsBefore = curve.steps;
  let test: [tf.Tensor, tf.Tensor] | undefined;
  try {
    const [images, labels] = await loadDigits("train", examples, signal);
    test = await loadDigits("t10k", TEST_EXAMPLES, signal);
    curve.makeRoomFor(epochs * Math.ceil(examples / BATCH_SIZE));
    const callbacks = [follower(examples, epochs)];
    await model.fit(images, labels, { batchSize: BATCH_SIZE, epochs, verbose: 0, callbacks, signal });
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  if (!test || curve.steps === stepsBefore) return say(status, "Stopped before the first step.");
  const { accuracy } = await model.evaluate(...test);
  byId("accuracy").textContent = `${(100 * accuracy).toFixed(1)}%`;
  say(
    status,
    `Tested on ${TEST_EXAMPLES.toLocaleString()} digits that it has not seen. Train again to go on from here.`,
  );
}

export function setUpTraining(model: tf.keras.Model, onTrained: () => void): void {
  const form = byId<HTMLFormElement>("training");
  const [start, stop, save] = ["train", "stop", "save"].map(byId<HTMLButtonElement>);

  /** The focus follows, since a disabled button would drop it. */
  function setRunning(isRunning: boolean): void {
    const [on, off] = isRunning ? [stop, start] : [start, stop];
    const hadFocus = document.activeElement === off;
    [on.disabled, off.disabled, save.disabled] = [false, true, isRunning || curve.steps === 0];
    byId<HTMLFieldSetElement>("backends").disabled = isRunning;
    if (hadFocus) on.focus();
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const [choices, running, stepsBefore] = [new FormData(form), new AbortController(), curve.steps];
    const [examples, epochs] = ["examples", "epochs"].map((name) => Number(choices.get(name)));
    stop.onclick = () => running.abort();
    setRunning(true);
    await reporting(status, () => train(model, examples, epochs, running.signal));
    setRunning(false);
    if (curve.steps > stepsBefore) onTrained();
  };
  save.onclick = () => reporting(status, () => model.save("downloads://digits.keras"));
}
