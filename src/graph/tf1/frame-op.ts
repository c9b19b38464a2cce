import { attr } from "../../core/attrs.ts";
import { type Suspendable, suspend } from "../../core/suspension.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { DefinedOp } from "../../ops/define.ts";
import type { Site } from "../../ops/definition.ts";
import { DEAD } from "../executor/dead.ts";
import { Executor } from "../executor/executor.ts";
import type { FunctionGraph } from "../tracer.ts";

/**
 * One turn of a TF1 loop. Its inputs stand for the Enter nodes and then for the NextIteration nodes, and its outputs
 * are those of the Exit nodes and then of the NextIteration nodes.
 */
export interface Turn extends FunctionGraph {
  /** For each Enter node, whether every turn gets its value, or only the first. */
  readonly isConstant: readonly boolean[];
}

/** Runs one TF1 loop, from the inputs of its Enter nodes to the outputs of its Exit nodes. It is in no registry. */
export class FrameOp extends DefinedOp {
  readonly turn: Turn;
  #executor: Executor | undefined;

  constructor(turn: Turn, exitCount: number) {
    super("Frame", {
      inputs: { enters: "list(Tin)" },
      outputs: { exits: "list(Tout)" },
      attrs: { Tin: attr.types(), Tout: attr.types() },
      effect: "write",
      shape: () => new Array(exitCount).fill(null),
      asyncKernel: () => undefined,
    });
    this.turn = turn;
  }

  /** Values may be dead, both those that enter and those that exit. */
  override *runAsyncKernel(enters: readonly HostTensor[], _: unknown, site?: Site): Suspendable<HostTensor[]> {
    const { inputs, outputs, isConstant } = this.turn;
    this.#executor ??= new Executor(this.turn, isConstant);
    const laterEnters = enters.map((value, i) => (isConstant[i] ? value : DEAD));
    let carried: HostTensor[] = new Array(inputs.length - enters.length).fill(DEAD);
    const exits: HostTensor[] = new Array(outputs.length - carried.length).fill(DEAD);
    for (let entering = enters; ; entering = laterEnters) {
      const results = yield* this.#executor.runWithDead([...entering, ...carried], site?.resources);
      for (let i = 0; i < exits.length; i++) if (results[i] !== DEAD) exits[i] = results[i];
      carried = results.slice(exits.length);
      if (carried.every((value) => value === DEAD)) return exits;
      // A turn may never suspend by itself, and the driver must still get its chance to stop the loop.
      yield* suspend({ what: "A turn of a loop", now: () => undefined });
    }
  }
}
