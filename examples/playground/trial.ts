// The second card: it shows what the model makes of a drawing.

import * as tf from "tensorloom";
import { SIDE } from "./digits.ts";
import { byId, element, reporting, say } from "./dom.ts";
import { Sketchpad } from "./sketchpad.ts";

const status = byId("trial-status");
const bars = Array.from({ length: 10 }, (_, digit) => element("li", element("i"), String(digit)));

function show(scores: readonly number[]): void {
  const best = scores.indexOf(Math.max(...scores));
  byId("guess").textContent = best < 0 ? "?" : String(best);
  for (const [digit, bar] of bars.entries()) {
    bar.style.setProperty("--score", String(scores[digit] ?? 0));
    bar.classList.toggle("best", digit === best);
  }
}

/** Gives a function to call when the model has been trained. */
export function setUpTrial(model: tf.keras.Model): () => void {
  let [isStale, isGuessing] = [false, false];

  // Strokes come faster than guesses, so only the latest drawing is looked at.
  async function guess(): Promise<void> {
    isStale = true;
    if (isGuessing) return;
    isGuessing = true;
    await reporting(status, async () => {
      while (isStale) {
        isStale = false;
        const image = pad.isEmpty ? undefined : tf.tensor(pad.pixels(), { shape: [1, SIDE, SIDE, 1] });
        const scores = image && (await model.predict(image));
        show(scores ? Array.from(await scores.data(), Number) : []);
      }
    });
    isGuessing = false;
  }

  const pad = new Sketchpad(byId("pad"), guess);
  byId("scores").append(...bars);
  byId("clear").onclick = () => {
    pad.clear();
    void guess();
  };
  return () => {
    say(status, "Draw with a mouse or a finger.");
    void guess();
  };
}
