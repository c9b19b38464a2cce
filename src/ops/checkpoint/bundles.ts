// The ops with which a graph saves and restores its variables.

import { attr } from "../../core/attrs.ts";
import { fromStrings, scalarOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims, withRank } from "../../core/shape.ts";
import { awaitOrQueue } from "../../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { decodeText, encodeText } from "../../core/text.ts";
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
    return yield* awaitOrQueue("Reading a checkpoint", later);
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
    yield* awaitOrQueue("Writing a checkpoint", () => resources.writeCheckpoint(textsOf(prefix)[0], items));
  },
});

export const ShardedFilename = defineOp("ShardedFilename", {
  inputs: { basename: "string", shard: "int32", num_shards: "int32" },
  outputs: { filename: "string" },
  attrs: {},
  shape: (inputs) => Object.entries(inputs).flatMap(([name, { shape }]) => withRank(shape, 0, name)),
  kernel({ basename, shard, num_shards }) {
    const [own, all] = [shard, num_shards].map((count) => String(scalarOf(count)).padStart(5, "0"));
    return fromStrings([], [encodeText(`${textsOf(basename)[0]}-${own}-of-${all}`)]);
  },
  gradient: null,
});

export const MergeV2Checkpoints = defineOp("MergeV2Checkpoints", {
  inputs: { checkpoint_prefixes: "string", destination_prefix: "string" },
  outputs: {},
  attrs: { delete_old_dirs: attr.bool(true), allow_missing_files: attr.bool(false) },
  effect: "write",
  shape({ checkpoint_prefixes, destination_prefix }) {
    withRank(checkpoint_prefixes.shape, 1, "checkpoint_prefixes");
    withRank(destination_prefix.shape, 0, "destination_prefix");
  },
  *asyncKernel({ checkpoint_prefixes, destination_prefix }, attrs, { resources }) {
    const later = async (): Promise<void> =>
      (await import("./merge.ts")).merge(
        resources,
        textsOf(checkpoint_prefixes),
        textsOf(destination_prefix)[0],
        attrs,
      );
    yield* awaitOrQueue("Merging checkpoints", later);
  },
});
