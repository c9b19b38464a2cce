// The specializations of one function. Each is planned when its shapes first turn up, and kept for the next time.

import { measureCompile } from "../../core/built-in-metrics.ts";
import { Incremental, type Stepwise } from "../../core/incremental.ts";
import { LruCache } from "../../core/lru.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { optimize } from "../passes/index.ts";
import type { FunctionGraph } from "../tracer.ts";
import { type OptimizerOptions, withDefaults } from "./options.ts";
import { fits, keyOf, signatureOf } from "./signature.ts";
import { type Remainder, type Specialization, specialize } from "./specialization.ts";
import { type Layout, layOut } from "./tasks.ts";

/** Specializations kept for one function, beyond those that a single run may need. */
const CAPACITY = 256;

/** The tensors of one run, by slot. */
export type Slots = (HostTensor | undefined)[];

export interface KeptSpecialization extends Specialization {
  readonly id: number;
  /** What it assumes of the deciding slots of the specialization before. */
  readonly signature: readonly TensorInfo[];
  /** The specialization that last followed it, which is tried first. */
  next?: KeptSpecialization;
}

export class Specializations {
  /** The function after the passes. */
  readonly fn: FunctionGraph;
  readonly layout: Layout;
  /** Stands before the first specialization. It has no steps, and leaves every task. */
  readonly start: KeptSpecialization;
  readonly #options: Required<OptimizerOptions>;
  readonly #kept: LruCache<string, Incremental<KeptSpecialization>>;
  #count = 0;

  constructor(original: FunctionGraph, areDistinct: boolean, invariantInputs: readonly boolean[]) {
    this.fn = measureCompile("graph", () => optimize(original, areDistinct));
    this.layout = layOut(this.fn, areDistinct, invariantInputs);
    this.#options = withDefaults(original.options);
    this.#kept = new LruCache(CAPACITY + (this.fn.body.length >> 3));
    this.start = {
      id: 0,
      signature: [],
      constants: [],
      steps: [],
      copies: [],
      deciding: this.layout.inputs,
      remaining: { deferred: [], unseen: 0, known: { slots: new Map() } },
    };
  }

  /** The specialization that followed this one last time, if it fits again. */
  repeated({ deciding, next }: KeptSpecialization, slots: Slots): KeptSpecialization | undefined {
    return next && deciding.every((slot, i) => fits(slots[slot] as HostTensor, next.signature[i])) ? next : undefined;
  }

  /** The specialization that follows one that has run. */
  *after(previous: KeptSpecialization, slots: Slots): Suspendable<KeptSpecialization> {
    const signature = previous.deciding.map((slot) => signatureOf(slots[slot] as HostTensor));
    const key = `${previous.id} ${signature.map(keyOf).join("")}`;
    previous.next = yield* (this.#kept.get(key) ?? this.#kept.set(key, this.plan(previous, signature))).get();
    return previous.next;
  }

  plan(previous: Specialization, signature: readonly TensorInfo[]): Incremental<KeptSpecialization> {
    return new Incremental("graph", () => this.#plan(previous, signature));
  }

  *#plan({ deciding, remaining }: Specialization, signature: readonly TensorInfo[]): Stepwise<KeptSpecialization> {
    const { deferred, unseen, known } = remaining as Remainder;
    const slots = new Map(known.slots);
    for (const [i, slot] of deciding.entries()) slots.set(slot, signature[i]);
    const specialization = yield* specialize(this.layout, { deferred, unseen, known: { slots } }, this.#options);
    return { ...specialization, id: ++this.#count, signature };
  }
}
