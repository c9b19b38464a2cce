// Sources whose elements come from tensors, numbers and generators.

import { describeValue, fromValues } from "../../core/create.ts";
import { checkDType, type DType } from "../../core/dtypes.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { leavesOf, packLeaves } from "../../core/nest.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { bindToSignature } from "../../graph/arguments.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { checkFunction, checkInteger } from "../arguments.ts";
import { copyOf, createIntake } from "../copy.ts";
import { asTensors, mapSpecShapes, onHost, specsOf, tensorsIn } from "../elements.ts";
import { rowAt, rowCountOf } from "../rows.ts";
import { elementsOf, RUN_LENGTH, type Stage } from "../stage.ts";

/** The specs of the tensors; `undefined` if any is sparse or ragged. */
function denseSpecs(tensors: unknown): unknown {
  return tensorsIn(tensors).length === leavesOf(tensors).length ? specsOf(tensors) : undefined;
}

export function fromTensors(values: unknown): Stage {
  const tensors = asTensors(values);
  return {
    cacheKey: ["tensors", tensors],
    count: 1,
    spec: async () => denseSpecs(tensors),
    async *open() {
      yield [copyOf(tensors)];
    },
  };
}

function countUpTo(count: number): Stage<number> {
  return {
    cacheKey: ["count", count],
    count,
    async *open(context) {
      for (let start = 0; start < count; start += RUN_LENGTH) {
        await context.pause();
        yield indicesUpTo(Math.min(RUN_LENGTH, count - start)).map((offset) => start + offset);
      }
    },
  };
}

function rowsAt(tensors: unknown, positions: Stage<number>): Stage {
  return {
    cacheKey: ["rows", tensors, positions],
    count: positions.count,
    spec: async () => mapSpecShapes(denseSpecs(tensors), (shape) => shape?.slice(1) ?? null),
    rows: { tensors, positions },
    async *open(context) {
      const settled = await onHost(tensors);
      for await (const position of elementsOf(positions, context)) yield [rowAt(settled, position)];
    },
  };
}

export function fromTensorSlices(values: unknown): Stage {
  const tensors = asTensors(values);
  return rowsAt(tensors, countUpTo(rowCountOf("fromTensorSlices", tensors)));
}

/**
 * Applies a transformation that never reads elements, such as `shuffle`. On tensor slices it transforms only the row
 * indices, so that `batch` can still copy straight from the tensors.
 */
export function reorder<T>(input: Stage<T>, change: <E>(input: Stage<E>) => Stage<E>): Stage<T> {
  return input.rows ? (rowsAt(input.rows.tensors, change(input.rows.positions)) as Stage<T>) : change(input);
}

/** `stop` may be infinite. */
export function range(start: number, stop: number, step: number, dtype: DType): Stage {
  checkInteger("range: start", start);
  if (Math.abs(stop) !== Infinity) checkInteger("range: stop", stop);
  if (checkInteger("range: step", step) === 0) throw invalidArgument("range: step must not be 0.");
  const spec = new TensorSpec([], checkDType(dtype));
  const positions = countUpTo(Math.max(Math.ceil((stop - start) / step), 0));
  return {
    cacheKey: ["range", start, stop, step, dtype],
    count: positions.count,
    spec: async () => spec,
    async *open(context) {
      for await (const run of positions.open(context))
        for (const position of run) yield [fromValues(start + position * step, dtype)];
    },
  };
}

export function fromGenerator(generate: () => unknown, signature: unknown): Stage {
  checkFunction("fromGenerator", generate);
  if (signature !== undefined && !leavesOf(signature).every((leaf) => leaf instanceof TensorSpec))
    throw invalidArgument("fromGenerator: outputSignature must be a TensorSpec, or arrays and objects of them.");
  const copy = createIntake();
  const convert = (value: unknown, index: number): unknown => {
    try {
      return packLeaves(signature, bindToSignature([value], [signature]));
    } catch (error) {
      throw blame(error, `fromGenerator: element ${index}`);
    }
  };
  return {
    cacheKey: ["generator", generate, signature],
    spec: async () => signature,
    async *open(context) {
      context.journal?.refuse("fromGenerator, whose state is the generator's own");
      const scope = context.drawScope(0);
      const within = <T>(step: () => T): T => (scope ? scope.enter(step) : step());
      const values = await within(generate);
      if (!(Symbol.iterator in Object(values) || Symbol.asyncIterator in Object(values)))
        throw invalidArgument(`fromGenerator: the function must give an iterable, but gave ${describeValue(values)}.`);
      // Copies each value before the generator resumes and can change it.
      async function* taken(): AsyncGenerator<unknown[], void> {
        let index = 0;
        for await (const value of values as AsyncIterable<unknown>)
          yield [signature === undefined ? copy(value) : convert(value, index++)];
      }
      const runs = taken();
      try {
        for (let next = await within(() => runs.next()); !next.done; next = await within(() => runs.next())) {
          yield next.value;
          await context.pause();
        }
      } finally {
        await runs.return();
      }
    },
  };
}
