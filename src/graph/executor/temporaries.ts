// The large buffers that only one call has seen: its segments' results, and the values that such calls gave to variables.
// When it ends, the memory of those that no variable holds is free.

import type { Compiled } from "../../backends/executable.ts";
import { keepSpares } from "../../backends/spare-memory.ts";
import { dtypes, isHandle, type TypedArray } from "../../core/dtypes.ts";
import { residence } from "../../core/residence.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { TensorList } from "../../ops/lists/tensor-list.ts";
import { type Claim, variableOf } from "../../ops/state/variables.ts";
import type { Operation } from "../graph.ts";

/** A smaller buffer is not worth the bookkeeping. */
const MIN_BYTES = 64 * 1024;
/** They all stay alive until the call ends, so any beyond this are left to the garbage collector. */
const MAX_BYTES = 256 * 2 ** 20;

/** Loops and assignments tell the call themselves what they keep. */
const ANSWER_FOR_THEMSELVES = new Set(["While", "StatelessWhile", "AssignVariableOp"]);

/** Whether a node may hold on to an operand where `expose` would not find it. */
export function mayKeep({ type, op, outputs }: Operation): boolean {
  if (ANSWER_FOR_THEMSELVES.has(type)) return false;
  const { effect, asyncKernel } = op.definition;
  const makesHandle = outputs.some(({ dtype }) => isHandle(dtype));
  return (
    effect !== undefined || asyncKernel !== undefined || (makesHandle && !/^(TensorList|ZerosLike$|AddN$)/.test(type))
  );
}

export class Temporaries {
  /** Slices and reshapes share a tensor's buffer, so that is what identifies it. */
  readonly #claims = new Map<ArrayBufferLike, Claim>();
  #bytes = 0;

  #track(claim: Claim): boolean {
    if (this.#bytes + claim.storage.byteLength > MAX_BYTES) return false;
    this.#claims.set(claim.storage.buffer, claim);
    this.#bytes += claim.storage.byteLength;
    claim.isInUse = true;
    return true;
  }

  #claimOn(tensor: HostTensor): Claim | undefined {
    // Elements may lie on a GPU, where asking for them would wait.
    if (this.#claims.size === 0 || residence.hasDevice || dtypes[tensor.dtype].bytes === 0) return undefined;
    return this.#claims.get((tensor.storage as TypedArray).buffer);
  }

  add(results: readonly HostTensor[], segment: Compiled): void {
    for (let i = 0; i < results.length; i++) {
      const storage = results[i].storage as TypedArray;
      if (storage.byteLength < MIN_BYTES || this.#claims.has(storage.buffer)) continue;
      const { buffers, outputs } = segment.plan();
      if (buffers[outputs[i].buffer].kind === "result")
        this.#track({ storage, isSeen: false, isInUse: true, isHeld: false });
    }
  }

  /** A variable's value. If another call is using it too, neither can tell when it is free. */
  read(handle: HostTensor): HostTensor {
    return variableOf(handle).read((claim) => !claim.isInUse && this.#track(claim));
  }

  /** Follows the assignment of this value to a variable. */
  assigned(handle: HostTensor, value: HostTensor): void {
    const claim = this.#claimOn(value);
    if (claim && !claim.isHeld) variableOf(handle).hold(claim);
    else this.expose([value]);
  }

  /** Call this with whatever may outlive the call. Any handle but a list exposed its contents when it was made. */
  expose(tensors: readonly HostTensor[]): void {
    if (this.#claims.size === 0 || residence.hasDevice) return;
    for (const tensor of tensors) {
      const claim = this.#claimOn(tensor);
      if (claim) claim.isSeen = true;
      for (const list of tensor.dtype === "variant" ? tensor.storage : []) {
        if (list instanceof TensorList)
          this.expose(list.rows ? [list.rows] : list.items.entries().map(([, item]) => item));
      }
    }
  }

  close(outputs: readonly HostTensor[]): void {
    // A GPU may have started meanwhile, and then nothing was followed.
    if (this.#claims.size === 0 || residence.hasDevice) return;
    this.expose(outputs);
    const claims = [...this.#claims.values()];
    for (const claim of claims) claim.isInUse = false;
    keepSpares(claims.filter(({ isSeen, isHeld }) => !isSeen && !isHeld).map(({ storage }) => storage));
  }
}
