// Implements collectives on tensors with MPI's collectives on buffers.

import { type DType, dtypes, isFloat, type TypedArray } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf } from "../../core/elements.ts";
import { formatShape, sizeOf } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import type { Combiner } from "../reductions.ts";
import { type Collective, checkBytes, type World } from "./world.node.ts";

/** MPI has no 16-bit floats, and its vector code saturates small integers where TensorFlow wraps: so those are widened. */
const MPI_TYPES: Partial<Record<DType, string>> = {
  float32: "float",
  float64: "double",
  int32: "int32_t",
  int64: "int64_t",
  uint32: "uint32_t",
  uint64: "uint64_t",
  complex64: "c_float_complex",
  complex128: "c_double_complex",
};

const describe = ({ dtype, shape }: HostTensor): string => `${dtype} ${formatShape(shape)}`;

async function reduce(world: World, tensor: HostTensor, combiner: Combiner): Promise<HostTensor> {
  const { dtype, shape, size, storage } = tensor;
  const type = MPI_TYPES[dtype];
  if (!type) {
    const wide = fromNumbers(isFloat(dtype) ? "float32" : "int32", shape, numbersOf(tensor));
    return fromNumbers(dtype, shape, numbersOf(await reduce(world, wide, combiner)));
  }
  const result = blank(dtype, shape);
  if (size === 0) return result;
  const name = combiner === "product" ? "prod" : combiner;
  await world.finish(world.mpi.allReduce(storage as TypedArray, result.storage as TypedArray, size, type, name));
  if (!isFloat(dtype) || (combiner !== "min" && combiner !== "max")) return result;

  // Whether MPI's min and max propagate a NaN depends on the rank that has it, so NaNs are flagged separately.
  const flags = Int32Array.from(numbersOf(tensor), (value) => Number(Number.isNaN(value)));
  const counts = (await reduce(world, fromNumbers("int32", shape, flags), "sum")).storage;
  for (let i = 0; i < size; i++) if (counts[i]) result.storage[i] = Number.NaN;
  return result;
}

export function allReduce(world: World, tensor: HostTensor, combiner: Combiner, label: string): Collective<HostTensor> {
  return { description: `${label} of ${describe(tensor)}`, run: () => reduce(world, tensor, combiner) };
}

export function broadcast(world: World, tensor: HostTensor, root: number, label: string): Collective<HostTensor> {
  return {
    description: `${label} of ${describe(tensor)}`,
    async run() {
      const result = world.mpi.rank === root ? tensor.withShape(tensor.dims) : blank(tensor.dtype, tensor.dims);
      checkBytes(result.rawBytes().length, "A tensor to broadcast");
      if (result.size > 0) await world.finish(world.mpi.broadcast(result.rawBytes(), root));
      return result;
    },
  };
}

/** Joins the ranks' tensors along the first axis, in which they may differ. A scalar counts as one row. */
export function allGather(world: World, tensor: HostTensor, label: string): Collective<HostTensor> {
  const [{ dtype }, [rows = 1, ...rowShape]] = [tensor, tensor.dims];
  return {
    description: `${label} of ${dtype} ${formatShape([-1, ...rowShape])}`,
    amount: rows,
    async run(rowCounts) {
      const { bytes, array } = dtypes[dtype];
      const counts = rowCounts.map((count) => count * sizeOf(rowShape) * bytes);
      const all = await world.gather(tensor.rawBytes(), counts);
      const storage = new (array as NonNullable<typeof array>)(all.buffer);
      return new HostTensor(dtype, [rowCounts.reduce((a, b) => a + b), ...rowShape], storage);
    },
  };
}
