import { HostTensor, type Tensor } from "../core/tensor.ts";
import type { Effect } from "../ops/definition.ts";
import type { Operation } from "./graph.ts";

/**
 * Finds the control edges that keep a trace's effects in program order. It adds no edge between reads, nor from a
 * write to a read of another resource, so that a whole training step can become one compiled segment.
 */
export class EffectOrder {
  #lastWrite: Operation | undefined;
  #lastOwn: Operation | undefined;
  /** The last write that may have touched any resource. */
  #lastUnknownWrite: Operation | undefined;
  readonly #lastWriteOf = new Map<object, Operation>();
  #readsSinceWrite: Operation[] = [];

  /** What a function must run even if no result depends on it. Writes form one chain, so the last one is enough. */
  get controlOutputs(): Operation[] {
    return this.#lastWrite ? [this.#lastWrite] : [];
  }

  /** Adds a node through `create`, which is given the nodes that must come first. */
  add(effect: Effect, inputs: readonly Tensor[], create: (before: Operation[]) => Operation): Operation {
    const handles = inputs.filter(({ dtype }) => dtype === "resource");
    // Two symbolic handles may turn out to be one resource.
    const resources = handles.every((handle) => handle instanceof HostTensor)
      ? handles.map((handle) => handle.storage[0] as object)
      : undefined;
    const after = (...nodes: (Operation | undefined)[]): Operation =>
      create([...new Set(nodes)].filter((node) => node !== undefined));

    if (effect === "own") {
      this.#lastOwn = after(this.#lastOwn);
      return this.#lastOwn;
    }
    if (effect === "read") {
      const read = resources
        ? after(this.#lastUnknownWrite, ...resources.map((resource) => this.#lastWriteOf.get(resource)))
        : after(this.#lastWrite);
      this.#readsSinceWrite.push(read);
      return read;
    }
    const write = create(this.#lastWrite ? [this.#lastWrite, ...this.#readsSinceWrite] : this.#readsSinceWrite);
    [this.#lastWrite, this.#readsSinceWrite] = [write, []];
    if (!resources) this.#lastUnknownWrite = write;
    for (const resource of resources ?? []) this.#lastWriteOf.set(resource, write);
    return write;
  }
}
