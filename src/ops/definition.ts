// The parts of an op's definition. docs/architecture.md says when each part is used.

import type { SizedInfo } from "../compiler/sized-info.ts";
import type { Value } from "../compiler/value.ts";
import type { AttrSpec } from "../core/attrs.ts";
import type { Values } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import type { Effect } from "../core/queue.ts";
import type { Dims, Shape } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor, Tensor, TensorInfo } from "../core/tensor.ts";
import type { DefinedOp } from "./define.ts";
import type { IndexedSlices } from "./indexed-slices.ts";
import type { Resources } from "./resources.ts";

/** Inputs or outputs by name, each as `"int32"`, `"T"`, `"N * T"`, `"list(Tin)"` or `"ref(T)"`. */
export type ArgumentTypes = Readonly<Record<string, string>>;
export type AttrSpecs = Readonly<Record<string, AttrSpec>>;

type ListArgument = `${string} * ${string}` | `list(${string})`;
type OneOrList<Spec, T> = Spec extends ListArgument ? readonly T[] : T;
type IsUnion<T, All = T> = T extends unknown ? ([All] extends [T] ? false : true) : never;

/** A `T` for each argument, or an array for a list. */
export type Named<A extends ArgumentTypes, T> = { readonly [K in keyof A]: OneOrList<A[K], T> };

/** An op with one output returns it directly. An op with several returns them by name. */
export type Results<O extends ArgumentTypes, T> = [keyof O] extends [never]
  ? // biome-ignore lint/suspicious/noConfusingVoidType: an op without outputs returns nothing
    void
  : true extends IsUnion<keyof O>
    ? Named<O, T>
    : OneOrList<O[keyof O], T>;

export type AttrValues<A extends AttrSpecs> = { readonly [K in keyof A]: A[K] extends AttrSpec<infer T> ? T : never };

/** `null` when no gradient flows to an input. */
export type Gradient = Tensor | IndexedSlices | null;

export type { Effect };

export interface OutputContext<O extends ArgumentTypes> {
  /** The shapes from the shape function. A size that depends on the data is -1. */
  readonly shapes: Results<O, Shape>;
  readonly dtypes: Results<O, DType>;
}

export interface LoweringContext<O extends ArgumentTypes> extends OutputContext<O> {
  /** As `shapes`, but sizes may be symbolic. */
  readonly dims: Results<O, Dims>;
}

type InfoFor<IsSymbolic> = [IsSymbolic] extends [true] ? SizedInfo : TensorInfo;

/** Where an op is running. */
export interface Site {
  readonly resources: Resources;
  /** The graph node that is running, as a key for its state. An eager call has none. */
  readonly node?: { readonly name: string };
}

export interface KernelContext<O extends ArgumentTypes> extends OutputContext<O>, Site {}

/**
 * `forward` holds the op's inputs and outputs. Only the dtype and shape are available for those not listed in `saves`.
 * `wanted` says which inputs need a gradient. Returns a `Gradient`, or an array of them for a list.
 */
type OpGradientFunction<I extends ArgumentTypes, O extends ArgumentTypes, A extends AttrSpecs> = (
  upstream: Results<O, Tensor>,
  forward: Named<I, Tensor> & Named<O, Tensor>,
  attrs: AttrValues<A>,
  wanted: Named<I, boolean>,
  // biome-ignore lint/suspicious/noExplicitAny: a checked result would make the type of Mul depend on itself
) => any;

/** A function for each input that has a gradient. Only those that are needed are called. */
export type GradientDefinition<I extends ArgumentTypes, O extends ArgumentTypes, A extends AttrSpecs> = {
  /** The inputs and outputs whose values the gradient reads. A tape keeps only these alive. */
  readonly saves: readonly NoInfer<keyof I | keyof O>[];
  /**
   * Set for a product of two inputs, where each input's gradient reads only the other input. A tape then saves less.
   */
  readonly bilinear?: boolean;
  /** Computes all gradients at once, by input name, for when they share work. */
  readonly all?: OpGradientFunction<I, O, A>;
  /** Passes `null` instead of zeros for an output that has no upstream gradient. */
  readonly keepsMissingUpstream?: boolean;
} & { readonly [K in keyof I]?: OpGradientFunction<I, O, A> };

/** What passes need to know about an op. They read these, and never test an op's name. */
export interface Traits {
  /** Whether the op reads shared state, writes it, or has state of its own. Without one, the op is a pure function. */
  readonly effect?: Effect;
  /** The op's only effect is to fail on bad values, so running it twice is harmless. */
  readonly onlyChecks?: boolean;
  /** Each output is the input at the same position, and the op checks nothing. Only its gradient may differ. */
  readonly isIdentity?: boolean;
  /** Each element of the result depends only on the elements at its place in the inputs, after any broadcasting. */
  readonly isElementwise?: boolean;
  /** These inputs and the results may have more leading axes, whose items the op treats apart, as for a batch of matrices. */
  readonly batchInputs?: readonly string[];
  /** The op runs the function in its attribute `f` once, on its inputs. */
  readonly isCall?: boolean;
  /** The op is a matrix product or a convolution, which is cheaper to save for a gradient than to compute again. */
  readonly isContraction?: boolean;
  /** The op stands for a value that a run must feed, or may feed in place of a default. */
  readonly feed?: "required" | "optional";
  /** The op gives a handle to a resource that is new each time, or to one that it finds by its `shared_name`. */
  readonly resource?: "new" | "named";
  /** The op is a loop over its attributes `cond` and `body`, or runs the branch that a condition or an index selects. */
  readonly control?: "loop" | "condition" | "index";
  /**
   * The kernel computes nothing. It keeps these inputs, hands them on or looks at their shapes, so they may stay on a GPU,
   * and so may what its variables and lists hold. Any other kernel has all of those brought to the host first.
   */
  readonly carries?: readonly string[];
  /** The kernel stacks or splits a list's items, for which a GPU needs room. */
  readonly copiesItems?: boolean;
  /** The op replaces a variable's value. Any other write builds on it. */
  readonly replacesValue?: boolean;
}

export interface OpDefinition<
  I extends ArgumentTypes,
  O extends ArgumentTypes,
  A extends AttrSpecs,
  C extends keyof I,
  Y extends boolean = false,
> extends Traits {
  readonly inputs: I;
  readonly outputs: O;
  readonly attrs: A;

  /**
   * Set when `shape`, `partialValue` and `content` take symbolic sizes; `core/size.ts` says how to compute with those.
   * Without it they get plain numbers, and a function that meets many sizes calls them again for each.
   */
  readonly symbolic?: Y;
  /** Checks the inputs and gives the outputs' shapes. It runs while tracing, and again before any kernel or lowering. */
  readonly shape: (inputs: Named<I, InfoFor<Y>>, attrs: AttrValues<A>) => Results<O, InfoFor<Y>["shape"]>;
  /** Computes the known elements of a small integer output from partly known inputs. */
  readonly partialValue?: (
    inputs: Named<I, InfoFor<Y>>,
    attrs: AttrValues<A>,
  ) => Results<O, InfoFor<Y>["partialValue"]>;
  /** What a resource or variant output holds. */
  readonly content?: (inputs: Named<I, InfoFor<Y>>, attrs: AttrValues<A>) => Results<O, InfoFor<Y>["content"]>;

  /** The inputs, such as axes and shapes, that `lower` needs as values. */
  readonly constantInputs?: readonly C[];
  /**
   * The op in primitives. 16-bit floats arrive as float32 and are narrowed afterwards. Returning `undefined` leaves
   * this case to `kernel`. Under symbolic sizes, a lowering that reads `shape`, `size` or `shapes` in place of `dims` and
   * `count` runs as a step of its own, and is lowered again for each size.
   */
  readonly lower?: (
    inputs: { readonly [K in keyof I]: OneOrList<I[K], K extends C ? HostTensor : Value> },
    attrs: AttrValues<A>,
    context: LoweringContext<O>,
  ) => Results<O, Value> | undefined;
  /** Set when `lower` only moves elements, so that 16-bit floats are left as they are. */
  readonly movesOnly?: boolean;
  /** The op as calls of other ops. */
  readonly expand?: (inputs: Named<I, Tensor>, attrs: AttrValues<A>) => Results<O, Tensor>;
  /** For an op with both `expand` and `kernel`: whether these inputs go to the kernel. */
  readonly prefersKernel?: (inputs: Named<I, TensorInfo>, attrs: AttrValues<A>) => boolean;
  /** The op in plain TypeScript. */
  readonly kernel?: (
    inputs: Named<I, HostTensor>,
    attrs: AttrValues<A>,
    context: KernelContext<O>,
  ) => Results<O, HostTensor>;
  /** A kernel that runs graphs of its own, or waits for a file or a thread, and so can suspend. */
  readonly asyncKernel?: (
    inputs: Named<I, HostTensor>,
    attrs: AttrValues<A>,
    context: KernelContext<O>,
  ) => Suspendable<Results<O, HostTensor>>;

  /**
   * Runs instead of the op while a tape watches an input, for gradients that need more than the op's inputs and
   * outputs. Returning `undefined` lets the op itself run.
   */
  readonly whenWatched?: (inputs: Named<I, Tensor>, attrs: AttrValues<A>) => Results<O, Tensor> | undefined;
  /** `null` says that no gradient flows through the op. If this is left out, asking for a gradient is an error. */
  readonly gradient?: NoInfer<GradientDefinition<I, O, A>> | null;
}

/** Calls an op, eagerly or in a trace. Plain values take the dtype that the op or another input needs. */
export interface OpFunction<I extends ArgumentTypes, O extends ArgumentTypes, A extends AttrSpecs> {
  (inputs: Named<I, Tensor | Values>, attrs?: Partial<AttrValues<A>>): Results<O, Tensor>;
  /** @internal */
  readonly op: DefinedOp;
}
