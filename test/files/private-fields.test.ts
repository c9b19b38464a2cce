// These run in a process of their own, so that they choose its permissions and how their classes are compiled.

import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { runProgram, scriptArguments } from "../support/process.ts";

/** What saving each of the checkpoints' objects gives. */
function save(checkpoints: string, flags: string[] = []): string[] {
  const script = `
    class Hider extends tf.Module {
      #kept;
      constructor(kept) { super(); this.#kept = kept; }
    }
    class Plain {
      shown = new tf.Variable(1);
      #count = new tf.Variable(0, { name: "count", trainable: false });
    }
    const hidden = new tf.Variable(2, { name: "hidden" });
    const layer = new tf.keras.layers.Dense(1, { name: "dense" });
    layer.apply(tf.ones([1, 1]));
    for (const objects of ${checkpoints}) {
      const saving = new tf.train.Checkpoint(objects).write("ram://ckpt");
      console.log(await saving.catch(({ code, message }) => code + " " + message));
    }`;
  return runProgram(process.execPath, [...flags, ...scriptArguments(script)])
    .stdout.trim()
    .split("\n");
}

const refusal = (variable: string, field: string) =>
  expect.stringMatching(new RegExp(`^FAILED_PRECONDITION .*the variable ${variable}, which ${field} hides`));

test("a checkpoint names a variable that a private field hides", () => {
  const outcomes = save(`[
    { model: new Hider(hidden) },
    { model: new Hider(new Map([["a", { layer }]])) },
    { models: [new (class Child extends Hider {})(new Hider(hidden))] },
    { model: new Plain() },
  ]`);
  expect(outcomes).toEqual([
    refusal("hidden", "Hider.#kept"),
    refusal("dense/kernel", "Hider.#kept"),
    refusal("hidden", "Child.#kept"),
    refusal("count", "Plain.#count"),
  ]);
});

test("a private field may hold what is saved anyway, or what owns no variable", () => {
  const outcomes = save(`[
    { model: new Hider(hidden), hidden },
    { model: new Hider({ count: 3, ones: tf.ones([2]) }), hidden },
    { model: new Hider(((tape) => (tape.record(() => tf.square(hidden)), tape))(new tf.GradientTape())), layer },
  ]`);
  expect(outcomes).toEqual(Array(3).fill("ram://ckpt"));
});

test("without the inspector, a module is refused if a private field may hold an object", () => {
  const flag = process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission";
  const counter = `new (class extends tf.Module {
    shown = hidden;
    #calls = 0;
    #colour = "#fff";
    #count() { this.#calls += this.#colour.length; }
    call() { this.#count(); }
  })()`;
  const checkpoints = `[{ model: new Hider(hidden) }, { model: ${counter}, random: tf.random.Generator.fromSeed(1) }]`;
  expect(save(checkpoints, [flag, "--allow-fs-read=*"])).toEqual([
    expect.stringMatching(/^FAILED_PRECONDITION .*whether Hider keeps a variable in its #kept/),
    "ram://ckpt",
  ]);
});

test("a module is refused if its private fields were compiled away", () => {
  const source = "globalThis.model = new (class extends tf.Module { #kept = hidden; call = () => this.#kept.read(); })";
  const { code } = transformSync(source, { target: "es2020" });
  expect(save(`(() => { ${code}; return [{ model }]; })()`)).toEqual([
    expect.stringMatching(/^FAILED_PRECONDITION .*keeps a variable in its #private fields/),
  ]);
});
