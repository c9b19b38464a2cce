// The coordinates of a tensor's elements that are not zero. A large tensor is cut into blocks: a first pass counts each
// block's elements, which says where its results go, and a second lists them.

import { concat } from "../../compiler/builders.ts";
import { type CustomKernel, custom } from "../../compiler/custom.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { denseCursor, loadAt, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import type { Value } from "../../compiler/value.ts";
import { dtypes, isFloat, isInteger, reinterpretStorage } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf } from "../../core/elements.ts";
import { type Shape, stridesOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { runProgram } from "../programs.ts";

const BLOCK = 4096;
const UNROLL = 8;
/** A smaller tensor is searched sooner than kernels are planned for a new number of results. */
const WORTH_A_KERNEL = 2 ** 17;

function nonzeroPositions(x: HostTensor): Int32Array {
  const [parts, { width }, { size }] = [numbersOf(x), dtypes[x.dtype], x];
  const positions = new Int32Array(size);
  let count = 0;
  // Without a branch, which the processor could not predict. The first and last part differ only in a complex number.
  for (let position = 0, at = 0; position < size; position++, at += width) {
    positions[count] = position;
    count += Number(parts[at] !== 0) | Number(parts[at + width - 1] !== 0);
  }
  return positions.subarray(0, count);
}

/** The int64 coordinates of ascending flat positions. */
function coordinatesOf(positions: Int32Array, shape: Shape): HostTensor {
  const result = blank("int64", [positions.length, shape.length]);
  const words = reinterpretStorage(result.storage, "int32");
  for (const [axis, stride] of stridesOf(shape).entries()) {
    const [period, step] = [stride * shape[axis], 2 * shape.length];
    // The start of the block that a position is in, which seldom changes.
    let start = 0;
    for (let i = 0, at = 2 * axis; i < positions.length; i++, at += step) {
      if (positions[i] - start >= period) start = positions[i] - (positions[i] % period);
      words[at] = stride === 1 ? positions[i] - start : (positions[i] - start) / stride;
    }
  }
  return result;
}

/** A unit of work is one block. Its list is made in scratch memory, since it writes one entry past its last. */
function emitListing(k: KernelBuilder): void {
  const [flags, starts, result] = ["source0", "source1", "result"].map((name) => k.buffer(name));
  k.eachUnit((block) => {
    const [first, end] = [0, 4].map((offset) => k.loadInt({ base: starts, index: k.mul(block, 4), offset }));
    k.if(end, ">", first, () => {
      const [position, next] = [k.mul(block, BLOCK), k.set(k.scratch)];
      const limit = k.add(position, k.min(k.sub(k.parameter("size"), position), BLOCK));
      for (const steps of [UNROLL, 1])
        k.while(position, "<=", k.sub(limit, steps), () => {
          for (let step = 0; step < steps; step++) {
            k.storeInt({ base: next }, position);
            k.advance(next, k.int("shl", k.loadInt({ base: flags, index: position }, "u8"), 2));
            k.advance(position, 1);
          }
        });
      const cursors = [k.scratch, k.add(result, k.mul(first, 4))].map((at) => denseCursor("int32", at));
      sweep(k, k.sub(end, first), cursors, 1, ([from, to], [lanes]) => storeAt(k, to, lanes, loadAt(k, from, lanes)));
    });
  });
}

/** From bytes that are 0 or 1, and where each block's results start, the positions of the ones. */
const LISTING: CustomKernel = {
  name: "positions of true elements",
  interpret: ([flags], shape) => fromNumbers("int32", shape, nonzeroPositions(flags)),
  emit: emitListing,
  launch: ([{ size }, starts]) => ({ parameters: { size }, units: starts.size - 1, work: 2 * size }),
};

const BITS = { 2: "uint16", 4: "uint32", 8: "uint64" } as const;

/** A float is tested by its bits, since machine code takes a subnormal for zero. */
function isNonzero(x: Value): Value {
  if (x.dtype === "bool") return x;
  return (isFloat(x.dtype) ? x.bitcast(BITS[dtypes[x.dtype].bytes as keyof typeof BITS]).combine("shl", 1) : x).ne(0);
}

/** The cast makes each byte 0 or 1, on which the listing's addresses rely. */
const flagsOf = (x: Value): Value => isNonzero(x).cast("uint8").reshape([x.size]);

function countsOf(x: Value): Value {
  const [flags, blocks] = [flagsOf(x).cast("int32"), Math.floor(x.size / BLOCK)];
  const whole = flags.sliceAxis(0, 0, blocks * BLOCK).reshape([blocks, BLOCK]);
  return concat([whole.sum([1]), flags.sliceAxis(0, blocks * BLOCK, x.size % BLOCK).sum([0], true)], 0);
}

/** int64 `[count, rank]`, in row-major order. */
export function nonzeroCoordinates(x: HostTensor): HostTensor {
  if (x.size < WORTH_A_KERNEL || !(isFloat(x.dtype) || isInteger(x.dtype) || x.dtype === "bool"))
    return coordinatesOf(nonzeroPositions(x), x.dims);
  const counts = numbersOf(runProgram("Where", [x], countsOf));
  const starts = new Int32Array(counts.length + 1);
  for (let block = 0; block < counts.length; block++) starts[block + 1] = starts[block] + counts[block];
  const count = starts[counts.length];
  return runProgram(
    `Where with ${count} results`,
    [x, fromNumbers("int32", [starts.length], starts)],
    (all, firsts) => {
      const positions = custom(LISTING, [flagsOf(all), firsts], "int32", [count, 1]);
      const columns = stridesOf(x.dims).map((stride, axis) => {
        const rows = stride === 1 ? positions : positions.div(stride);
        return (axis === 0 ? rows : rows.combine("rem", x.dims[axis])).cast("int64");
      });
      return concat(columns, 1);
    },
  );
}
