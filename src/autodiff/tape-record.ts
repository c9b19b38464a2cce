// The record of ops behind a `GradientTape`, and backpropagation over it. It does not depend on kernels.

import type { Attrs } from "../core/attrs.ts";
import type { Op, Recorder } from "../core/dispatch.ts";
import { isHandle } from "../core/dtypes.ts";
import { HostTensor, type Tensor } from "../core/tensor.ts";
import type { DefinedOp } from "../ops/define.ts";
import type { Gradient } from "../ops/definition.ts";
import type { IndexedSlices } from "../ops/indexed-slices.ts";
import { backward, type ForwardCall, isDifferentiable, savedFlags, sumGradients } from "./backward.ts";
import { ShapeOnlyTensor } from "./shape-only-tensor.ts";

/** A watched tensor's node. It refers only to the op that produced it, never to its consumers. */
interface Link {
  readonly entry?: Entry;
}

interface Entry {
  readonly order: number;
  /** Dropped once a tape that is not persistent has used it. */
  call: ForwardCall | undefined;
  readonly inputs: readonly (Link | undefined)[];
  readonly outputs: Link[];
}

/** A record of ops. Tensors are held weakly, so a branch whose results were dropped is freed with them. */
export class TapeRecord implements Recorder {
  /** The watched handles, in the order in which they were first watched. */
  readonly handles = new Set<Tensor>();
  #links = new WeakMap<Tensor, Link>();
  #count = 0;
  readonly #watchesVariables: boolean;

  constructor(watchesVariables: boolean) {
    this.#watchesVariables = watchesVariables;
  }

  watch(tensor: Tensor): void {
    if (!this.#links.has(tensor)) this.#links.set(tensor, {});
    if (tensor.dtype === "resource") this.handles.add(tensor);
  }

  /** Releases everything that was recorded. */
  release(): void {
    this.#links = new WeakMap();
  }

  clear(): void {
    this.release();
    this.handles.clear();
  }

  isWatching(tensor: Tensor): boolean {
    return this.#links.has(tensor);
  }

  recordVariable(handle: Tensor): void {
    if (this.#watchesVariables) this.watch(handle);
  }

  recordOp(called: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void {
    const op = called as DefinedOp;
    const { gradient } = op.definition;
    if (gradient === null || !inputs.some((input) => this.#links.has(input)) || !outputs.some(isDifferentiable)) return;
    const links = inputs.map((input) => this.#links.get(input));
    const isSaved = savedFlags(op, attrs, links.map(Boolean));
    const kept = [...inputs, ...outputs].map((tensor, i) =>
      isSaved[i] || isHandle(tensor.dtype) || !(tensor instanceof HostTensor)
        ? tensor
        : new ShapeOnlyTensor(tensor.dtype, tensor.dims),
    );
    const call = { op, attrs, inputs: kept.slice(0, inputs.length), outputs: kept.slice(inputs.length) };
    const entry: Entry = { order: this.#count++, call, inputs: links, outputs: [] };
    for (const output of outputs) {
      const link = { entry };
      entry.outputs.push(link);
      if (isDifferentiable(output)) this.#links.set(output, link);
    }
  }

  /**
   * The gradient of each source. With `release`, each op's saved tensors are released as soon as they have been used.
   */
  backpropagate(
    targets: readonly Tensor[],
    seeds: (index: number) => Tensor | IndexedSlices,
    sources: readonly Tensor[],
    release: boolean,
  ): Gradient[] {
    const [targetLinks, sourceLinks] = [targets, sources].map((tensors) =>
      tensors.map((tensor) => this.#links.get(tensor)),
    );
    if (release) this.release();
    const kept = new Set(sourceLinks);
    const { entries, useful } = pathsBetween(sourceLinks, targetLinks);

    const terms = new Map<Link | undefined, (Tensor | IndexedSlices)[]>();
    const contribute = (link: Link | undefined, gradient: Gradient): void => {
      if (gradient && !terms.get(link)?.push(gradient)) terms.set(link, [gradient]);
    };
    const total = (link: Link | undefined): Gradient => {
      const found = terms.get(link);
      const sum = found ? sumGradients(found) : null;
      if (sum && kept.has(link)) terms.set(link, [sum]);
      else terms.delete(link);
      return sum;
    };

    for (const [i, link] of targetLinks.entries()) if (useful.has(link)) contribute(link, seeds(i));
    for (const entry of entries.reverse()) {
      const upstreams = entry.outputs.map(total);
      if (upstreams.some(Boolean)) {
        const gradients = backward(
          entry.call as ForwardCall,
          upstreams,
          entry.inputs.map((link) => useful.has(link)),
        );
        for (const [i, gradient] of gradients.entries()) contribute(entry.inputs[i], gradient);
      }
      if (release) entry.call = undefined;
    }
    return sourceLinks.map(total);
  }
}

/** Finds the entries on paths from the sources to the targets, in order, and the links that depend on a source. */
function pathsBetween(
  sources: readonly (Link | undefined)[],
  targets: readonly (Link | undefined)[],
): { entries: Entry[]; useful: Set<Link | undefined> } {
  const reached = new Set<Entry>();
  const reach = (links: readonly (Link | undefined)[]): void => {
    for (const link of links) if (link?.entry) reached.add(link.entry);
  };
  reach(targets);
  for (const entry of reached) reach(entry.inputs);

  const useful = new Set(sources.filter((link) => link !== undefined)) as Set<Link | undefined>;
  const entries = [...reached]
    .sort((a, b) => a.order - b.order)
    .filter((entry) => {
      if (!entry.inputs.some((link) => useful.has(link))) return false;
      for (const link of entry.outputs) useful.add(link);
      return true;
    });
  return { entries, useful };
}
