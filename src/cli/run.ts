import { invalidArgument } from "../core/errors.ts";
import { encodeText } from "../core/text.ts";
import * as tf from "../index.ts";
import { writeFile } from "../io/files.ts";
import { type ModelCallOptions, prepareCall } from "./call.ts";
import { extensionOf } from "./inputs.ts";
import { print, printJson, tensorLines } from "./print.ts";
import { tensorToJson } from "./tensor-json.ts";

interface RunOptions extends ModelCallOptions {
  readonly json?: boolean;
  readonly out?: string;
}

type Outputs = Record<string, tf.Tensor>;

const toJson = (outputs: Outputs): unknown =>
  Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, tensorToJson(tensor)]));

function onlyOutput(outputs: Outputs): tf.Tensor {
  const names = Object.keys(outputs);
  if (names.length === 1) return outputs[names[0]];
  throw invalidArgument(`A .npy file holds one array. Write a .npz file, or --fetch one of: ${names.join(", ")}.`);
}

function writerFor({ json, out }: RunOptions): (outputs: Outputs) => void | Promise<void> {
  if (json) return (outputs) => printJson(toJson(outputs));
  if (out === undefined) return (outputs) => print(Object.entries(outputs).flatMap((entry) => tensorLines(...entry)));
  switch (extensionOf(out)) {
    case "json":
      return (outputs) => writeFile(out, encodeText(`${JSON.stringify(toJson(outputs))}\n`));
    case "npz":
      return (outputs) => tf.io.writeNpz(out, outputs);
    case "npy":
      return (outputs) => tf.io.writeNpy(out, onlyOutput(outputs));
    default:
      throw invalidArgument(`--out needs a .json, .npz or .npy file, but got ${out}.`);
  }
}

/** Runs a model once. */
export async function run(model: string, inputs: readonly string[], options: RunOptions): Promise<void> {
  const write = writerFor(options);
  const call = await prepareCall(model, inputs, options);
  await write(await call.run(call.given));
}
