import { HostTensor, type Tensor } from "../core/tensor.ts";
import type { Effect } from "../ops/definition.ts";
import type { Operation } from "./graph.ts";

/** A key for each resource that a node touches, or `undefined` if it may touch any. */
type Touched = readonly unknown[] | undefined;

/**
 * Finds the edges that keep effects in program order. It adds no edge between reads, nor from a write to a read of
 * another resource, so that a whole training step can become one compiled segment.
 */
export class EffectChains {
  #lastWrite: Operation | undefined;
  #lastOwn: Operation | undefined;
  /** The last write that may have touched any resource. */
  #lastUnknownWrite: Operation | undefined;
  readonly #lastWriteOf = new Map<unknown, Operation>();
  #readsSinceWrite: Operation[] = [];

  /** The nodes to run even if no result depends on them. Writes form one chain, so the last write is enough. */
  get controlOutputs(): Operation[] {
    return this.#lastWrite ? [this.#lastWrite] : [];
  }

  mayHaveWritten(resource: unknown): boolean {
    return this.#lastUnknownWrite !== undefined || this.#lastWriteOf.has(resource);
  }

  /** Returns the nodes that a new node with this effect must follow. */
  before(effect: Effect, touched: Touched): Operation[] {
    let nodes = [this.#lastWrite];
    if (effect === "own") nodes = [this.#lastOwn];
    else if (effect === "write") nodes = [this.#lastWrite, ...this.#readsSinceWrite];
    else if (touched) nodes = [this.#lastUnknownWrite, ...touched.map((resource) => this.#lastWriteOf.get(resource))];
    return [...new Set(nodes)].filter((node) => node !== undefined);
  }

  append(node: Operation, effect: Effect, touched: Touched): void {
    if (effect === "own") this.#lastOwn = node;
    else if (effect === "read") this.#readsSinceWrite.push(node);
    else {
      [this.#lastWrite, this.#readsSinceWrite] = [node, []];
      if (!touched) this.#lastUnknownWrite = node;
      for (const resource of touched ?? []) this.#lastWriteOf.set(resource, node);
    }
  }
}

/** Keeps a trace's effects in order with control edges. */
export class EffectOrder extends EffectChains {
  /** Adds a node through `create`, which is given the nodes that must come first. */
  add(effect: Effect, inputs: readonly Tensor[], create: (before: Operation[]) => Operation): Operation {
    const handles = inputs.filter(({ dtype }) => dtype === "resource");
    // Two symbolic handles may turn out to be one resource.
    const touched = handles.every((handle) => handle instanceof HostTensor)
      ? handles.map((handle) => handle.storage[0])
      : undefined;
    const node = create(this.before(effect, touched));
    this.append(node, effect, touched);
    return node;
  }
}
