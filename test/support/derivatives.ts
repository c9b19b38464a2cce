import { test } from "vitest";
import * as tf from "../../src/index.ts";

export type Floats = tf.Tensor<"float32">;
export type Unary = (x: Floats) => Floats;

const anyShape = { inputSignature: [new tf.TensorSpec(null, "float32")] } as const;
const same = (f: Unary): Unary => f;
const traced = (f: Unary): Unary => tf.function(f);
const shapeless = (f: Unary): Unary => tf.function(f, anyShape);

/** Where `tf.function` stands: `inner` wraps what is differentiated, and `outer` wraps the whole derivative. */
export interface Placement {
  readonly inner: (f: Unary) => Unary;
  readonly outer: (f: Unary) => Unary;
}

const placements: Record<string, Placement> = {
  eager: { inner: same, outer: same },
  "inside a function": { inner: same, outer: traced },
  "outside a function": { inner: traced, outer: same },
  "outside nested functions": { inner: (f) => traced(traced(f)), outer: same },
  "outside a function of any shape": { inner: shapeless, outer: same },
  "between functions of any shape": { inner: shapeless, outer: shapeless },
};

/** One test for each way in which a derivative can meet `tf.function`. */
export function testEveryPlacement(name: string, body: (placement: Placement) => void): void {
  for (const [where, placement] of Object.entries(placements)) test(`${name} [${where}]`, () => body(placement));
}
