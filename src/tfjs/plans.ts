// Runs recorded calls as one compiled function, which is cached by their signatures and the edges between them.

import { EAGER, inContext } from "../core/context.ts";
import { onCpu } from "../core/placement.ts";
import { type Shape, shapesEqual } from "../core/shape.ts";
import { runNow } from "../core/suspension.ts";
import type { HostTensor, Tensor } from "../core/tensor.ts";
import { Executor } from "../graph/executor/executor.ts";
import { replay } from "../graph/replay.ts";
import { trace } from "../graph/tracer.ts";
import { reshape } from "../ops/compose.ts";
import type { KernelCall, LazyValue } from "./values.ts";

interface Plan {
  readonly executor: Executor;
  /** The weights of its last run. The executor holds them, and their packed forms. */
  weights: readonly LazyValue[];
}

const MAX_PLANS = 256;
/** Plans may hold this much of weights that were disposed of. A model that trains between its calls so keeps its plan. */
const MAX_STALE_BYTES = 64 * 2 ** 20;

export const bytesOf = ({ tensor }: LazyValue): number => (tensor?.storage as Partial<Uint8Array>)?.byteLength ?? 0;

function compile(
  calls: readonly KernelCall[],
  parameters: readonly LazyValue[],
  args: readonly HostTensor[],
  results: readonly LazyValue[],
  isWeight: readonly boolean[],
): Executor {
  const infos = args.map(({ dtype, dims }) => ({ dtype, shape: dims }));
  const graph = trace("tfjs", infos, (placeholders) => {
    const tensors = new Map(parameters.map((value, i) => [value, placeholders[i]]));
    for (const { signature, inputs, outputs } of calls) {
      const operands = inputs.map((value, i) => {
        const [tensor, { dims }] = [tensors.get(value) as Tensor, signature.graph.inputs[i]];
        return shapesEqual(tensor.dims, dims) ? tensor : reshape(tensor, dims);
      });
      for (const [i, tensor] of replay(signature.graph, operands).entries()) tensors.set(outputs[i], tensor);
    }
    return results.map((value) => tensors.get(value) as Tensor);
  });
  return new Executor(graph, isWeight);
}

export class Plans {
  /** The least recently used comes first. */
  readonly #plans = new Map<string, Plan>();
  #disposedBytes = 0;
  compileCount = 0;
  runCount = 0;

  /** Computes `results`. Each input of the calls must have its tensor, or come from an earlier one of them. */
  run(calls: readonly KernelCall[], results: readonly LazyValue[]): HostTensor[] {
    const numbers = new Map<LazyValue, number>();
    const [parameters, args, isWeight]: [LazyValue[], HostTensor[], boolean[]] = [[], [], []];
    const words: number[] = [];
    let resultCount = 0;
    for (const { signature, inputs, outputs } of calls) {
      words.push(signature.id);
      for (let i = 0; i < inputs.length; i++) {
        const value = inputs[i];
        let number = numbers.get(value);
        if (number === undefined) {
          number = parameters.push(value) - 1;
          numbers.set(value, number);
          args.push((value.tensor as HostTensor).withShape(signature.graph.inputs[i].partialShape as Shape));
          // One that has been disposed of, as in a step of training, will not come again.
          isWeight.push(signature.takesWeight[i] && value.refCount > 0);
        }
        words.push(number);
      }
      for (const output of outputs) numbers.set(output, -++resultCount);
    }
    const key = `${words}|${results.map((value) => numbers.get(value))}|${isWeight.map(Number).join("")}`;

    return inContext(EAGER, () =>
      onCpu(() => {
        const plan = this.#take(key) ?? this.#create(compile(calls, parameters, args, results, isWeight));
        this.#plans.set(key, plan);
        plan.weights = parameters.filter((_, i) => isWeight[i]);
        this.runCount++;
        return runNow(plan.executor.run(args));
      }),
    );
  }

  #take(key: string): Plan | undefined {
    const plan = this.#plans.get(key);
    this.#plans.delete(key);
    return plan;
  }

  #create(executor: Executor): Plan {
    this.compileCount++;
    if (this.#plans.size >= MAX_PLANS) this.#plans.delete(this.#plans.keys().next().value as string);
    return { executor, weights: [] };
  }

  /** Notes that a weight was disposed of, and drops the plans that would keep too many such in memory. */
  noteDisposal(weight: LazyValue): void {
    this.#disposedBytes += bytesOf(weight);
    if (this.#disposedBytes < MAX_STALE_BYTES / 8) return;
    this.#disposedBytes = 0;
    let staleBytes = 0;
    for (const [key, { weights }] of [...this.#plans].reverse()) {
      const bytes = weights.reduce((sum, value) => sum + (value.refCount > 0 ? 0 : bytesOf(value)), 0);
      if (staleBytes + bytes > MAX_STALE_BYTES) this.#plans.delete(key);
      else staleBytes += bytes;
    }
  }
}
