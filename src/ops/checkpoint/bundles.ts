// The ops with which a graph saves and restores its variables.

import { attr } from "../../core/attrs.ts";
import { stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims, withRank } from "../../core/shape.ts";
import { suspend } from "../../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import { boxOf, type Slice, WHOLE_AXIS } from "../../formats/bundle/slices.ts";
import { defineOp } from "../define.ts";

const textsOf = (tensor: HostTensor): string[] => stringsOf(tensor).map(decodeText);

/** "" is a whole tensor. "4 6 0,2:-" is rows 0 and 1 of a tensor of shape [4, 6]. */
export function parseSlice(text: string): Slice | undefined {
  if (text === "") return undefined;
  const match = /^((?:\d+ )+)((?:-|\d+,\d+)(?::(?:-|\d+,\d+))*)$/.exec(text);
  if (!match) throw invalidArgument(`${JSON.stringify(text)} is not a shape and a slice, such as "4 6 0,2:-".`);
  const extents = match[2].split(":").map((part) => {
    const [start, length] = part === "-" ? [0, WHOLE_AXIS] : part.split(",").map(Number);
    return { start, length };
  });
  return { shape: match[1].trim().split(" ").map(Number), extents };
}

function checkNames(inputs: Record<"prefix" | "tensor_names" | "shape_and_slices", TensorInfo>, count: number): void {
  withRank(inputs.prefix.shape, 0, "prefix");
  for (const name of ["tensor_names", "shape_and_slices"] as const) {
    mergeDims(withRank(inputs[name].shape, 1, name)[0], count, `the length of ${name} and the number of dtypes`);
  }
}

export const RestoreV2 = defineOp("RestoreV2", {
  inputs: { prefix: "string", tensor_names: "string", shape_and_slices: "string" },
  outputs: { tensors: "list(dtypes)" },
  attrs: { dtypes: attr.types(undefined, undefined, { minimum: 1 }) },
  effect: "read",
  shape(inputs, { dtypes }) {
    checkNames(inputs, dtypes.length);
    const { value } = inputs.shape_and_slices;
    const slices = value ? textsOf(value).map(parseSlice) : dtypes.map(() => undefined);
    return slices.map((slice) => (slice ? boxOf(slice).sizes : null));
  },
  *asyncKernel({ prefix, tensor_names, shape_and_slices }, { dtypes }, { resources }) {
    const slices = textsOf(shape_and_slices).map(parseSlice);
    const later = async (signal?: AbortSignal): Promise<HostTensor[]> => {
      const bundle = await resources.openCheckpoint(textsOf(prefix)[0], signal);
      const tensors: HostTensor[] = [];
      for (const [i, key] of textsOf(tensor_names).entries()) {
        const { dtype } = bundle.info(key);
        if (dtype !== dtypes[i]) throw invalidArgument(`${key} was saved as ${dtype}, but is wanted as ${dtypes[i]}.`);
        tensors.push(await bundle.read(key, slices[i]));
      }
      return tensors;
    };
    return yield* suspend({ what: "Reading a checkpoint", later });
  },
  gradient: null,
});

export const SaveV2 = defineOp("SaveV2", {
  inputs: { prefix: "string", tensor_names: "string", shape_and_slices: "string", tensors: "list(dtypes)" },
  outputs: {},
  attrs: { dtypes: attr.types(undefined, undefined, { minimum: 1 }) },
  effect: "write",
  shape: (inputs, { dtypes }) => checkNames(inputs, dtypes.length),
  *asyncKernel({ prefix, tensor_names, shape_and_slices, tensors }, _, { resources }) {
    const slices = textsOf(shape_and_slices).map(parseSlice);
    const items = textsOf(tensor_names).map((key, i) => ({ key, tensor: tensors[i], slice: slices[i] }));
    yield* suspend({ what: "Writing a checkpoint", later: () => resources.writeCheckpoint(textsOf(prefix)[0], items) });
  },
});
