// A sparse tensor as three strings or three variants, so that it can be batched like a dense one.

import { toBinary } from "@bufbuild/protobuf";
import { attr } from "../../core/attrs.ts";
import { allocate, type DType, type Handle } from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeDims, type Shape, stridesOf, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import { HostTensor, type TensorInfo } from "../../core/tensor.ts";
import { decodeMessage } from "../../formats/message.ts";
import { TensorProtoSchema } from "../../formats/protos/tensor_pb.ts";
import { tensorFromProto, tensorToProto } from "../../formats/tensor-proto.ts";
import { defineOp } from "../define.ts";
import { checkHandle } from "../lists/variant.ts";
import { checkSparse, int64Vector, sizesOf, takeValues } from "./entries.ts";

class BoxedTensor implements Handle {
  readonly content = undefined;
  readonly tensor: HostTensor;

  constructor(tensor: HostTensor) {
    this.tensor = tensor;
  }
}

const packed = (dtype: DType, shape: Shape, parts: readonly HostTensor[]): HostTensor =>
  dtype === "string"
    ? new HostTensor(
        dtype,
        shape,
        parts.map((part) => toBinary(TensorProtoSchema, tensorToProto(part, "content"))),
      )
    : new HostTensor(
        "variant",
        shape,
        parts.map((part) => new BoxedTensor(part)),
      );

const unpacked = ({ storage }: HostTensor): HostTensor[] =>
  (storage as (Uint8Array | Handle)[]).map((part) =>
    part instanceof Uint8Array
      ? tensorFromProto(decodeMessage(TensorProtoSchema, part))
      : checkHandle(part, BoxedTensor, "a part of a sparse tensor").tensor,
  );

const parts = { sparse_indices: "int64", sparse_values: "T", sparse_shape: "int64" } as const;
const packedType = attr.type(["string", "variant"], "string");
const serializing = {
  inputs: parts,
  outputs: { serialized_sparse: "out_type" },
  attrs: { T: attr.type(), out_type: packedType },
  gradient: null,
} as const;

function checkParts({ sparse_indices, sparse_values, sparse_shape }: Record<keyof typeof parts, TensorInfo>): void {
  checkSparse(sparse_indices, sparse_values, sparse_shape);
}

export const SerializeSparse = defineOp("SerializeSparse", {
  ...serializing,
  shape(inputs) {
    checkParts(inputs);
    return [3];
  },
  kernel: (inputs, { out_type }) => packed(out_type, [3], Object.values(inputs)),
});

export const SerializeManySparse = defineOp("SerializeManySparse", {
  ...serializing,
  shape(inputs) {
    checkParts(inputs);
    return [UNKNOWN, 3];
  },
  kernel({ sparse_indices, sparse_values, sparse_shape }, { out_type }) {
    const [[count, ...sizes], indices] = [sizesOf(sparse_shape), numbersOf(sparse_indices)];
    if (sizes.length === 0) throw invalidArgument("the sparse tensor must have a rank of 2 or more.");
    const [rank, rows] = [sizes.length + 1, allocate("string", count).map((): number[] => [])];
    for (let entry = 0; entry < sparse_values.size; entry++) {
      const row = indices[entry * rank];
      if (!(row >= 0 && row < count))
        throw invalidArgument(`entry ${entry} is in row ${row}, but there are ${count} rows.`);
      rows[row].push(entry);
    }
    const all = rows.flatMap((entries) => [
      fromNumbers(
        "int64",
        [entries.length, sizes.length],
        entries.flatMap((entry) => [...indices.subarray(entry * rank + 1, (entry + 1) * rank)]),
      ),
      takeValues(sparse_values, entries),
      int64Vector(sizes),
    ]);
    return packed(out_type, [count, 3], all);
  },
});

/** Stacks the tensors along the leading axes. Each other size is the largest that any of them has. */
function deserialize({ serialized_sparse }: { serialized_sparse: HostTensor }, { dtype }: { dtype: DType }) {
  const [batch, all] = [serialized_sparse.dims.slice(0, -1), unpacked(serialized_sparse)];
  if (all.length === 0) throw invalidArgument("there must be at least one serialized tensor.");
  const items = indicesUpTo(all.length / 3).map((i) => all.slice(3 * i, 3 * i + 3));
  const [rank, strides] = [all[2].size, stridesOf(batch)];
  const [sizes, indices] = [new Array<number>(rank).fill(0), [] as number[]];
  for (const [i, [own, values, shape]] of items.entries()) {
    if (own.dtype !== "int64" || values.dtype !== dtype || shape.dtype !== "int64")
      throw invalidArgument(
        `tensor ${i} must hold int64, ${dtype} and int64, but holds ${own.dtype}, ${values.dtype} and ${shape.dtype}.`,
      );
    checkSparse(own.info(), values.info(), shape.info());
    mergeDims(shape.size, rank, "the ranks of the tensors");
    for (const [axis, size] of sizesOf(shape).entries()) sizes[axis] = Math.max(sizes[axis], size);
    const [place, numbers] = [batch.map((size, axis) => Math.floor(i / strides[axis]) % size), numbersOf(own)];
    for (let entry = 0; entry < values.size; entry++)
      indices.push(...place, ...numbers.subarray(entry * rank, (entry + 1) * rank));
  }
  const sparse_values = blank(dtype, [items.reduce((count, [, values]) => count + values.size, 0)]);
  let at = 0;
  for (const [, values] of items) {
    copyElements(values, 0, sparse_values, at, values.size);
    at += values.size;
  }
  return {
    sparse_indices: fromNumbers("int64", [at, batch.length + rank], indices),
    sparse_values,
    sparse_shape: int64Vector([...batch, ...sizes]),
  };
}

function deserializedShape(shape: Shape | null) {
  mergeDims(
    withRankAtLeast(shape, 1, "serialized_sparse")?.at(-1) ?? UNKNOWN,
    3,
    "the last size of serialized_sparse and 3",
  );
  return { sparse_indices: [UNKNOWN, UNKNOWN], sparse_values: [UNKNOWN], sparse_shape: [UNKNOWN] };
}

const deserializing = { outputs: { ...parts, sparse_values: "dtype" }, kernel: deserialize, gradient: null } as const;

export const DeserializeSparse = defineOp("DeserializeSparse", {
  ...deserializing,
  inputs: { serialized_sparse: "Tserialized" },
  attrs: { dtype: attr.type(), Tserialized: packedType },
  shape: ({ serialized_sparse }) => deserializedShape(serialized_sparse.shape),
});

export const DeserializeManySparse = defineOp("DeserializeManySparse", {
  ...deserializing,
  inputs: { serialized_sparse: "string" },
  attrs: { dtype: attr.type() },
  shape: ({ serialized_sparse }) => deserializedShape(withRank(serialized_sparse.shape, 2, "serialized_sparse")),
});
