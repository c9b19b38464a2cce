// Wraps a function that the user gave to a stage, such as the callback of `map`.

import { FOLLOWS_AWAITS } from "../core/async-local.node.ts";
import { invalidArgument } from "../core/errors.ts";
import { onCpu } from "../core/placement.ts";
import { tracedFunctionOf } from "../graph/function.ts";
import { currentDrawScope } from "../ops/random/scopes.ts";
import { checkFunction } from "./arguments.ts";
import { createIntake } from "./copy.ts";
import type { IteratorContext } from "./iterator-context.ts";
import type { CallbackTracer, Stage } from "./stage.ts";

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === "function";

export class StageCallback {
  readonly name: string;
  readonly fn: (...args: never[]) => unknown;
  readonly #copy = createIntake();
  readonly #input: Stage;
  readonly #stateSpecs: readonly unknown[];

  /** `fn` is called with the elements of `input`. `stateSpecs` describes any arguments that come before the element. */
  constructor(name: string, fn: (...args: never[]) => unknown, input: Stage, stateSpecs: readonly unknown[] = []) {
    checkFunction(name, fn);
    [this.name, this.fn, this.#input, this.#stateSpecs] = [name, fn, input, stateSpecs];
  }

  get isAsync(): boolean {
    return this.fn.constructor.name === "AsyncFunction";
  }

  /** The specs of the callback's arguments, with `undefined` for one that is not known. */
  async parameters(tracer: CallbackTracer): Promise<unknown[]> {
    return [...this.#stateSpecs, await this.#input.spec?.(tracer)];
  }

  /** Returns the function to call during one iteration of the stage. It copies the callback's results. */
  open<Result>(context: IteratorContext): (...args: unknown[]) => Result | PromiseLike<Result> {
    const watched = this.isAsync ? undefined : context.provenance?.watch(this, (args) => this.#call(args));
    let index = 0;
    return (...args) => {
      const call = (): unknown => (watched ? watched(args) : this.#call(args));
      const scope = context.drawScope(index++);
      return (scope ? scope.enter(call) : call()) as Result;
    };
  }

  #call(args: unknown[]): unknown {
    // Python unpacks a tuple into parameters, so ported code often makes this mistake.
    if (args.length === 1 && this.fn.length > 1 && Array.isArray(args[0]))
      throw invalidArgument(
        `${this.name}: the function gets an element as one argument. Write ([x, y]) => for (x, y) =>.`,
      );
    // A browser loses the draw scope at the first await, so there a function that is inside one runs synchronously.
    const traced = FOLLOWS_AWAITS || !currentDrawScope() ? tracedFunctionOf(this.fn) : undefined;
    // As in TensorFlow, a pipeline runs on the CPU, and leaves the GPU to the model.
    const result = traced?.callAwaited(args) ?? onCpu(() => this.fn.apply(undefined, args as never[]));
    // A scan's state is not copied: it goes straight back to the function, and may be large.
    const keep = (value: unknown): unknown =>
      args.length > 1 && Array.isArray(value)
        ? value.map((part, i) => (i === 0 ? part : this.#copy(part)))
        : this.#copy(value);
    return isThenable(result) ? result.then(keep) : keep(result);
  }
}
