// The graph of kernel calls that have been recorded, and the values that pass between them.

import type { HostTensor } from "../core/tensor.ts";
import type { KernelSignature } from "./signatures.ts";

/** What one of TF.js's data ids stands for. Tensors of several shapes may share it. */
export class LazyValue {
  /** Exactly one of these three is set: the elements, the call that will give them, or the error of that call. */
  tensor: HostTensor | undefined;
  call: KernelCall | undefined;
  error: unknown;
  /** How many of the program's tensors hold it. */
  refCount = 1;
  /** The calls that wait for it. They are only listed until it has been computed. */
  readers: KernelCall[] = [];
  /** Whether a variable has held it. */
  isAssigned = false;
  /** The last recorded contraction that took it as its weight. */
  lastProduct: KernelCall | undefined;

  constructor(tensor: HostTensor | undefined, call?: KernelCall) {
    this.tensor = tensor;
    this.call = call;
  }

  /** Whether it is still to be computed, and the program or another call may ask for it. */
  get isWanted(): boolean {
    return this.call !== undefined && (this.refCount > 0 || this.readers.length > 0);
  }
}

let callCount = 0;

export class KernelCall {
  readonly order = callCount++;
  readonly signature: KernelSignature;
  /** TF.js's outermost scope when the call was made. */
  readonly scope: unknown;
  /** Both lists are emptied once no result is wanted, which lets the garbage collector take what came before. */
  inputs: readonly LazyValue[];
  outputs: readonly LazyValue[];
  /** A call that has run stays in the graph if a result that was not stored is still wanted. */
  hasRun = false;

  constructor(signature: KernelSignature, inputs: readonly LazyValue[], scope: unknown) {
    this.signature = signature;
    this.scope = scope;
    this.inputs = inputs;
    this.outputs = signature.graph.outputs.map(() => new LazyValue(undefined, this));
    for (const input of inputs) if (input.call) input.readers.push(this);
  }
}

/** The call, all that it needs, and all that have yet to run and share a result with those, in the order of recording. */
export function connectedTo(start: KernelCall): KernelCall[] {
  const calls = new Set([start]);
  for (const { inputs, outputs } of calls) {
    for (const { call } of inputs) if (call) calls.add(call);
    for (const { readers } of outputs) for (const reader of readers) if (!reader.hasRun) calls.add(reader);
  }
  return [...calls].sort((a, b) => a.order - b.order);
}
