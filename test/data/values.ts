import { mapLeaves } from "../../src/core/nest.ts";
import * as tf from "../../src/index.ts";

/** An element as plain values, with numbers for bigints, and sparse tensors made dense. */
export function plain(element: unknown): unknown {
  return mapLeaves(element, (leaf) => {
    if (leaf instanceof tf.SparseTensor) return plain(tf.sparse.toDense(leaf));
    if (leaf instanceof tf.Tensor || leaf instanceof tf.RaggedTensor) return plain(leaf.arraySync());
    return typeof leaf === "bigint" ? Number(leaf) : leaf;
  });
}

export async function valuesOf(elements: AsyncIterable<unknown>): Promise<unknown[]> {
  const values: unknown[] = [];
  for await (const element of elements) values.push(plain(element));
  return values;
}
