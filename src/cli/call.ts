// What `run` and `bench` share: opening a model, and reading the inputs for one way of calling it.

import * as tf from "../index.ts";
import { DEFAULT_SIGNATURE } from "../models/source.ts";
import { readInputs, type Specs } from "./inputs.ts";

export interface CallOptions {
  readonly bytes?: string[];
  readonly signature?: string;
  readonly fetch?: string[];
  readonly tags?: string[];
}

export interface Call {
  /** What the signature takes. */
  readonly specs: Specs;
  /** What the command line gives. */
  readonly given: tf.ModelInputs;
  readonly loadMilliseconds: number;
  run(inputs: tf.ModelInputs): Promise<Record<string, tf.Tensor>>;
}

export async function prepareCall(path: string, inputs: readonly string[], options: CallOptions): Promise<Call> {
  const { bytes, signature, fetch, tags } = options;
  await tf.ready();
  const start = performance.now();
  const model = await tf.loadModel(path, { tags, signatures: signature === undefined ? undefined : [signature] });
  const loadMilliseconds = performance.now() - start;
  const all = Object.values(model.signatures);
  const specs = (all.length === 1 ? all[0] : model.signatures[signature ?? DEFAULT_SIGNATURE])?.inputs;
  // Without a signature to call, this fails with the list of those that there are.
  if (!specs && !fetch) await model.run({});
  return {
    specs: specs ?? {},
    given: await readInputs(specs ?? {}, inputs, bytes),
    loadMilliseconds,
    async run(values) {
      const outputs = await model.run(values, { signature, outputs: fetch });
      // Results on a GPU may not have been computed yet.
      await Promise.all(Object.values(outputs).map((tensor) => tensor.settled()));
      return outputs;
    },
  };
}
