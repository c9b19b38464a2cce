// `tf.recomputeGrad`. The first run of the function logs the results of its effects, such as variable reads and random
// numbers. The second run takes them from that log, so it computes the same values and changes no state.

import "../../graph/control-flow/gradients/index.ts";
import { isDifferentiable } from "../../autodiff/backward.ts";
import { TapeRecord } from "../../autodiff/tape-record.ts";
import type { Attrs } from "../../core/attrs.ts";
import { currentContext, dispatch, type EffectLog, inContext, type Op } from "../../core/dispatch.ts";
import { failedPrecondition, refusePromise } from "../../core/errors.ts";
import { mapComponents } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { attachGradient, type Backward } from "../../graph/attach-gradient.ts";
import { Identity, StopGradient } from "../../ops/basic.ts";
import { variableBehind } from "../../ops/state/variable.ts";
import { behindBarrier } from "./barrier.ts";
import { OutsideTensors } from "./outside-tensors.ts";

interface LoggedEffect {
  readonly op: Op;
  /** The op's variable, if it has one. The second run matches ops by this and by name. */
  readonly subject: object | undefined;
  readonly outputs: readonly Tensor[];
}

const subjectOf = ([first]: readonly Tensor[]): object | undefined => first && variableBehind(first);

/** Runs ops that are hidden from tapes and from the current effect log. */
const unseen = <T>(effects: EffectLog | undefined, body: () => T): T =>
  inContext({ ...currentContext(), effects, recorders: [] }, body);

class FirstRun extends OutsideTensors implements EffectLog {
  readonly entries = new Set<LoggedEffect>();
  readonly #outer = currentContext().effects;
  /** A random draw that each tensor was computed from. */
  readonly #draws = new WeakMap<Tensor, LoggedEffect>();

  constructor() {
    super(true);
  }

  get isRepeating(): boolean {
    return this.#outer?.isRepeating ?? false;
  }

  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
    const outputs = unseen(this.#outer, () => dispatch(op, inputs, attrs));
    const entry = { op, subject: subjectOf(inputs), outputs };
    if (outputs.length > 0) this.entries.add(entry);
    if (op.effect === "own") this.#draws.set(outputs[0], entry);
    return outputs;
  }

  override recordOp(op: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void {
    super.recordOp(op, inputs, attrs, outputs);
    const draw = op.effect === "own" ? undefined : inputs.map((input) => this.#draws.get(input)).find(Boolean);
    if (draw) for (const output of outputs) this.#draws.set(output, draw);
  }

  /** A layer that makes its weights on first use does not draw them again in the second run. */
  noteInitialValue(value: Tensor): void {
    this.entries.delete(this.#draws.get(value) as LoggedEffect);
    this.#outer?.noteInitialValue(value);
  }
}

const mismatch = (op: Op, how: string): Error =>
  failedPrecondition(
    `tf.recomputeGrad: the function must do the same each time, but called ${op.name} ${how} often in its second run.`,
  );

class SecondRun implements EffectLog {
  readonly isRepeating = true;
  readonly #waiting: LoggedEffect[];

  constructor({ entries }: FirstRun) {
    this.#waiting = [...entries];
  }

  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
    if (op.outputs.length === 0) return [];
    const subject = subjectOf(inputs);
    const index = this.#waiting.findIndex((entry) => entry.op.name === op.name && entry.subject === subject);
    if (index < 0 && op.effect !== "read") throw mismatch(op, "more");
    // Return copies, since a tape tells tensors apart by identity.
    return unseen(undefined, () =>
      index < 0
        ? dispatch(op, inputs, attrs)
        : this.#waiting.splice(index, 1)[0].outputs.map((input) => Identity({ input })),
    );
  }

  noteInitialValue(): void {}

  /** Throws if the second run skipped a random draw, since later draws would have been given the wrong numbers. */
  checkDone(): void {
    const left = this.#waiting.find(({ op, outputs }) => op.effect === "own" && outputs[0].dtype !== "resource");
    if (left) throw mismatch(left.op, "less");
  }
}

const isFloatTensor = (leaf: unknown): leaf is Tensor => leaf instanceof Tensor && isDifferentiable(leaf);

function floatTensorsIn(result: unknown): Tensor[] {
  const tensors: Tensor[] = [];
  mapComponents(result, (leaf) => {
    if (isFloatTensor(leaf)) tensors.push(leaf.operand());
    return leaf;
  });
  return tensors;
}

/**
 * A function like `f` that saves none of its intermediate tensors, and runs again when its gradient is taken. This
 * trades time for memory. The second run sees the random numbers and variables of the first, and assigns nothing.
 */
export function recomputeGrad<Args extends unknown[], Result>(f: (...args: Args) => Result): (...args: Args) => Result {
  return function (this: unknown, ...args) {
    const context = currentContext();
    const [{ recorders }, isTracing] = [context, context.handler?.isTracing];
    if (!isTracing && recorders.length === 0) return f.apply(this, args);

    const first = new FirstRun();
    // Inside a trace a tape holds no values, so it can record this run. A second derivative needs the logged ops.
    const seeing = isTracing ? [...recorders, first] : [first];
    const [result, values] = inContext({ ...context, recorders: seeing, effects: first }, () => {
      const returned = refusePromise(f.apply(this, args), "tf.recomputeGrad");
      return [returned, floatTensorsIn(returned).map((input) => StopGradient({ input }))] as const;
    });
    for (const tensor of first.found) variableBehind(tensor)?.accessHandle();
    // Any tensor of a trace may be watched later, when the function is called.
    const sources = [...first.found].filter(
      (tensor) => isTracing || recorders.some((recorder) => recorder.isWatching(tensor)),
    );
    first.found.clear();
    const backward: Backward = (upstreams) => {
      const [trace, effects, now] = [new TapeRecord(false), new SecondRun(first), currentContext()];
      for (const source of sources) trace.watch(source);
      // Branches and loops must take the form that they had in the first run, which watched everything.
      const watching = [...now.recorders, trace, new OutsideTensors(true)];
      const again = inContext({ ...now, recorders: watching, effects }, () => floatTensorsIn(f.apply(this, args)));
      effects.checkDone();
      return trace.backpropagate(again, (i) => upstreams[i], sources, true);
    };
    const outputs = attachGradient(values, sources, isTracing ? behindBarrier(backward) : backward);
    return mapComponents(result, (leaf) => (isFloatTensor(leaf) ? outputs.shift() : leaf)) as Result;
  };
}
