// Opens a model and reads its inputs, for `run` and `bench`.

import * as tf from "../index.ts";
import { defaultSignatureName } from "../models/source.ts";
import { readInputs, type Specs } from "./inputs.ts";

export interface ModelCallOptions {
  readonly bytes?: string[];
  readonly signature?: string;
  readonly fetch?: string[];
  readonly tags?: string[];
}

export interface PreparedCall {
  /** The specs of the signature's inputs. */
  readonly specs: Specs;
  /** The inputs from the command line. */
  readonly given: tf.ModelInputs;
  readonly loadMilliseconds: number;
  run(inputs: tf.ModelInputs): Promise<Record<string, tf.Tensor>>;
}

export async function prepareCall(
  path: string,
  inputs: readonly string[],
  options: ModelCallOptions,
): Promise<PreparedCall> {
  const { bytes, signature, fetch, tags } = options;
  await tf.ready();
  const start = performance.now();
  const model = await tf.loadModel(path, { tags, signatures: signature === undefined ? undefined : [signature] });
  const loadMilliseconds = performance.now() - start;
  const specs =
    model.signatures[signature ?? defaultSignatureName(model.format, Object.keys(model.signatures))]?.inputs;
  // With no signature to call, this run throws an error that lists the available ones.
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
