import { LruCache } from "../../core/lru.ts";
import { bindArguments } from "../../graph/arguments.ts";
import { type ConcreteFunction, FunctionTrace } from "../../graph/concrete-function.ts";
import { FunctionSequences } from "../../ops/random/sequences.ts";
import { type ReplicaCall, ReplicaProgram } from "./program.ts";
import type { Replica } from "./replica.ts";

/** How many programs are cached for one step. Each replica needs one per signature. */
const CAPACITY = 1024;

/** A function that replicas run, with the programs that it has been traced to. */
export class CompiledStep {
  readonly #programs = new LruCache<string, ReplicaProgram>(CAPACITY);
  readonly #sequences = new FunctionSequences();
  readonly #name: string;
  readonly #step: (args: unknown[]) => unknown;
  readonly #averagesResults: boolean;

  constructor(name: string, step: (args: unknown[]) => unknown, averagesResults: boolean) {
    [this.#name, this.#step, this.#averagesResults] = [name, step, averagesResults];
  }

  callFor(replica: Replica, args: readonly unknown[]): ReplicaCall {
    const { key, structure, tensors } = bindArguments(args);
    const make = (): ReplicaProgram => {
      const step = (given: unknown[]) => this.#sequences.trace(this.#name + replica.key + key, () => this.#step(given));
      const original = replica.during(() => new FunctionTrace(this.#name, step, structure));
      return new ReplicaProgram(replica, original, this.#averagesResults);
    };
    return { program: this.#programs.get(replica.key + key) ?? this.#programs.set(replica.key + key, make()), tensors };
  }

  get anyTrace(): ConcreteFunction | undefined {
    return this.#programs.values()[0]?.original.concrete;
  }
}
