// Records kernel calls, and decides when they run and which of their results are stored.

import { engine } from "@tensorflow/tfjs-core";
import type { HostTensor } from "../core/tensor.ts";
import { bytesOf, Plans } from "./plans.ts";
import type { KernelSignature } from "./signatures.ts";
import { stagesOf } from "./stages.ts";
import { connectedTo, KernelCall, type LazyValue } from "./values.ts";

/**
 * How many calls may wait. A long chain is cut where its pieces are likely to repeat, and so to share a plan: best where
 * its first kernel comes again, next between two outermost scopes, and at last anywhere.
 */
const MAX_WAITING = { atRepeat: 128, betweenScopes: 1024, anywhere: 8192 };
/** How much of the tensors that were disposed of may be kept for the calls that wait. */
const MAX_HELD_BYTES = 128 * 2 ** 20;

const outermostScope = (): unknown => engine().state.scopeStack[0];

export class KernelRecorder {
  readonly plans = new Plans();
  /** The calls that have not run, in order. */
  readonly #waiting = new Set<KernelCall>();
  #first: KernelSignature | undefined;
  #lastScope: unknown;
  #lastOrder = -1;
  /** The last call that was recorded before the latest run. Those up to it that still wait were left unread. */
  #unreadUpTo = -1;
  /** At most this much of what was disposed of is held for the calls that were left unread, and for later ones. */
  #heldBytes = { unread: 0, recent: 0 };

  record(signature: KernelSignature, inputs: readonly LazyValue[]): readonly LazyValue[] {
    const scope = outermostScope();
    this.#endIteration(signature, inputs, scope);
    // A program that leaks results would otherwise have its model cut at some new place each time.
    if (this.#isFull(signature, scope)) this.#runUnread();
    if (this.#isFull(signature, scope)) this.runAll();
    for (const { error } of inputs) if (error) throw error;
    if (this.#waiting.size === 0) [this.#first, this.#heldBytes] = [signature, { unread: 0, recent: 0 }];
    this.#lastScope = scope;

    const call = new KernelCall(signature, inputs, scope);
    this.#waiting.add(call);
    this.#lastOrder = call.order;
    if (signature.isContraction)
      for (let i = 0; i < inputs.length; i++) if (signature.takesWeight[i]) inputs[i].lastProduct = call;
    return call.outputs;
  }

  /** Runs the last step of training, or the last call of a model, as the next begins. Each then has the same plan. */
  #endIteration(signature: KernelSignature, inputs: readonly LazyValue[], scope: unknown): void {
    for (let i = 0; i < inputs.length; i++) {
      const { call, isAssigned, lastProduct } = inputs[i];
      if (call && isAssigned && (call.scope !== scope || signature.takesWeight[i] || engine().state.gradientDepth > 0))
        this.#run(call, inputs[i]);
      else if (lastProduct?.signature === signature && this.#waiting.has(lastProduct)) this.#run(lastProduct);
    }
  }

  #isFull(signature: KernelSignature, scope: unknown): boolean {
    const { atRepeat, betweenScopes, anywhere } = MAX_WAITING;
    const limit = signature === this.#first ? atRepeat : scope !== this.#lastScope ? betweenScopes : anywhere;
    return this.#waiting.size >= limit || this.#heldBytes.unread + this.#heldBytes.recent > MAX_HELD_BYTES;
  }

  read(value: LazyValue): HostTensor {
    if (value.call) this.#run(value.call, value);
    if (!value.tensor) throw value.error;
    return value.tensor;
  }

  runAll(): void {
    for (const call of this.#waiting) this.#run(call);
  }

  #runUnread(): void {
    const [last, { recent }] = [this.#unreadUpTo, this.#heldBytes];
    for (const call of this.#waiting) if (call.order <= last) this.#run(call);
    this.#heldBytes = { unread: 0, recent };
  }

  /** Called once the program holds the value no more. */
  release(value: LazyValue): void {
    if (value.call) this.#prune(value.call);
    else this.#heldBytes.recent += bytesOf(value);
    if (value.lastProduct) this.plans.noteDisposal(value);
  }

  /** Drops the call if none of its results is wanted, and so on for the calls that only it needed. */
  #prune(start: KernelCall): void {
    const stack = [start];
    for (let call = stack.pop(); call; call = stack.pop()) {
      if (call.outputs.some((output) => output.isWanted)) continue;
      for (const { call: source, readers } of call.inputs) {
        if (!source) continue;
        readers.splice(readers.lastIndexOf(call), 1);
        stack.push(source);
      }
      call.inputs = call.outputs = [];
      this.#waiting.delete(call);
    }
  }

  /** Runs a call together with all that are connected to it, so that a model's outputs come from one plan. */
  #run(start: KernelCall, asked?: LazyValue): void {
    const calls = connectedTo(start);
    const scope = outermostScope();
    for (const stage of stagesOf(calls)) {
      const members = new Set(stage);
      const results: LazyValue[] = [];
      for (const call of stage)
        for (const value of call.outputs)
          if (value === asked || (value.isWanted && mustStore(value, members, scope))) results.push(value);
      try {
        this.#compute(stage, results);
      } catch {
        this.#runSingly(stage);
      }
      for (const call of stage) {
        call.hasRun = true;
        this.#waiting.delete(call);
      }
    }
    for (const call of calls) this.#prune(call);
    this.#unreadUpTo = this.#lastOrder;
    this.#heldBytes = { unread: this.#heldBytes.unread + this.#heldBytes.recent, recent: 0 };
  }

  #compute(calls: readonly KernelCall[], results: readonly LazyValue[]): void {
    for (const { inputs } of calls) for (const { error } of inputs) if (error) throw error;
    if (results.length === 0) return;
    for (const [i, tensor] of this.plans.run(calls, results).entries()) settle(results[i], tensor, undefined);
  }

  /** Finds the call that fails, such as on a bad index. Only the values that depend on it keep its error. */
  #runSingly(calls: readonly KernelCall[]): void {
    for (const call of calls) {
      const results = call.outputs.filter((value) => value.call);
      try {
        this.#compute([call], results);
      } catch (error) {
        for (const value of results) settle(value, undefined, error);
      }
    }
  }
}

function settle(value: LazyValue, tensor: HostTensor | undefined, error: unknown): void {
  Object.assign(value, { tensor, error, call: undefined, readers: [] });
}

/**
 * Inside `tidy` the program still holds every intermediate, and storing them all would leave nothing to fuse. So those
 * stay recorded, and are computed again in the rare case that they are needed.
 */
function mustStore(value: LazyValue, members: ReadonlySet<KernelCall>, openScope: unknown): boolean {
  const { refCount, readers, isAssigned } = value;
  const { hasRun, scope, signature } = value.call as KernelCall;
  if (hasRun && refCount > 0) signature.isReread = true;
  if (readers.some((reader) => !members.has(reader))) return true;
  if (refCount === 0) return false;
  return readers.length === 0 || isAssigned || signature.isReread || scope === undefined || scope !== openScope;
}
