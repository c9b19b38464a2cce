// A plan runs a function, or the part of one that is settled by the shapes known so far. Its steps pass tensors to one
// another through numbered slots. It does not depend on a device; `run.ts` fits it to one.

import type { Computation } from "../backends/device.ts";
import type { Attrs } from "../core/attrs.ts";
import type { Place } from "../core/placement.ts";
import type { PartialShape } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../core/tensor.ts";
import type { DefinedOp } from "../ops/define.ts";
import type { Resources } from "../ops/resources.ts";

export type Slot = number;

export interface Wiring {
  readonly inputs: readonly Slot[];
  readonly outputs: readonly Slot[];
  /** The slots that nothing reads after this step. */
  readonly releases: readonly Slot[];
}

/** Runs fused kernels. */
export interface LaunchStep extends Wiring {
  readonly kind: "launch";
  readonly computation: Computation;
}

/** A step that stands for one node of the graph. */
export interface NodeStep extends Wiring {
  readonly node: { readonly name: string; readonly op: DefinedOp; readonly attrs: Attrs };
  /** What later steps assume of its outputs. */
  readonly shapes: readonly PartialShape[];
  /** The device that it asks for, where there is a choice. */
  readonly place: Place | undefined;
  /** Adds the node's name and origin to an error. */
  locate(error: unknown): unknown;
}

/** The accesses to variables and lists that a plan can make without calling the op's kernel. */
export type StateAccess =
  "findVariable" | "read" | "assign" | "getItem" | "setItem" | "pushItem" | "popItem" | "listLength";

/** Calls an op in JavaScript, once the operands that it reads have been transferred to the host. */
export interface HostStep extends NodeStep {
  readonly kind: "host";
  readonly access: StateAccess | undefined;
}

/** The first input chooses the function that gets the others. */
export interface BranchStep extends NodeStep {
  readonly kind: "branch";
  /** A condition chooses the first branch if it is true. An index that is out of range chooses the last. */
  readonly selector: "condition" | "index";
  readonly branches: readonly (() => Callee)[];
}

export interface LoopStep extends NodeStep {
  readonly kind: "loop";
  readonly loop: () => Loop;
}

export type PlanStep = LaunchStep | HostStep | BranchStep | LoopStep;

export interface Plan {
  /** Plans with the same template have the same steps and slots, for other sizes. */
  readonly template: object;
  /** Values that are the same in every run. They are in their slots before the first step. */
  readonly constants: readonly (readonly [Slot, HostTensor])[];
  readonly steps: readonly PlanStep[];
  /** Slots that get another's tensor after the last step. */
  readonly copies: readonly (readonly [slot: Slot, source: Slot])[];
  /** The function's results; `undefined` if another plan must follow. The parameters are in the first slots. */
  readonly outputs: readonly Slot[] | undefined;
}

/** A function that a plan calls. */
export interface Callee {
  /** Whether it may keep an argument, other than in its results. */
  readonly retainsInputs: boolean;
  readonly nodeCount: number;
  run(inputs: readonly HostTensor[], resources: Resources): Suspendable<HostTensor[]>;
  /**
   * The plan of the whole function for such arguments, or `undefined` if it needs more than one. It takes the resources
   * among them to be distinct.
   */
  planFor(inputs: readonly TensorInfo[]): Suspendable<Plan | undefined>;
}

/** A product that is made once for all iterations: of each item of a list, with a matrix that stays the same. */
export interface Projection {
  /** The loop variables that hold the list, and the matrix or its variable. */
  readonly list: number;
  readonly matrix: number;
  readonly isTransposed: boolean;
  readonly product: Callee;
}

export interface Loop {
  /** The test before the first iteration. */
  readonly condition: () => Callee;
  /** Whether it may keep a loop variable, other than in its results. */
  readonly retainsInputs: boolean;
  /** The indices of the loop variables that the body changes. */
  readonly changing: readonly number[];
  /** The body and then the next test. It gives the new values of the changing variables, and whether to go on. */
  readonly iteration: () => Callee;
  /** The iteration with a further parameter for each projection: the list of its products. */
  readonly hoisted?: { readonly iteration: () => Callee; readonly projections: readonly Projection[] };
}
