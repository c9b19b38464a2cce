// Decides which calls of a random op share a sequence of numbers.

import { requireExactSizes } from "../../core/unknown-size.ts";

/** The identity of a sequence of numbers. `generators.ts` stores the position in each. */
export interface Sequence {
  /** A name that is the same in every run of the program. A sequence that is drawn from only once has none. */
  readonly name?: string;
}

/**
 * Keyed by a call's attributes object. Copies of a node, made by inlining or differentiating its function, share that
 * object, and so never repeat each other's numbers.
 */
export const sequenceOfCall = new WeakMap<object, Sequence>();

/** The trace that is being made, and how many random ops and functions have been created in it. */
let tracing: { table: Map<string, Sequence>; key: string; ops: number; functions: number } | undefined;

/**
 * The sequences of one function's seeded random ops. They outlive its traces, so a trace that is evicted from a cache
 * and made again continues its sequence.
 */
export class FunctionSequences {
  readonly #table: Map<string, Sequence>;
  readonly #prefix: string;

  constructor() {
    // A function that is created during a trace is created anew whenever that trace is made again.
    this.#table = tracing?.table ?? new Map();
    this.#prefix = tracing ? `${tracing.key} ${tracing.functions++} ` : "";
  }

  /** Runs the callback of the trace that `key` names. */
  trace<T>(key: string, callback: () => T): T {
    const outer = tracing;
    tracing = { table: this.#table, key: this.#prefix + key, ops: 0, functions: 0 };
    try {
      return callback();
    } finally {
      tracing = outer;
    }
  }
}

/**
 * The sequence for the next random op of a trace. An op without seeds is not repeatable, so its sequence is not stored.
 */
export function nextTracedSequence(op: string, isSeeded: boolean): Sequence {
  // Each trace has its own seeded sequence, so one trace for all sizes would give other numbers.
  if (isSeeded) requireExactSizes();
  if (!tracing) return { name: op };
  const key = `${tracing.key} ${op} ${tracing.ops++}`;
  // Keys number the objects among the arguments, and another run numbers them differently.
  const sequence = tracing.table.get(key) ?? { name: key.replace(/#\d+/g, "#") };
  if (isSeeded) tracing.table.set(key, sequence);
  return sequence;
}
