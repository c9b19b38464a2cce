// Turns a definition into a registered op, and runs it eagerly.

import { computationOf } from "../backends/computation.ts";
import { launch } from "../backends/device.ts";
import { activeGpu } from "../backends/gpu/open.ts";
import { noteCpuPlacement, Placeable, usableGpu } from "../backends/placer.ts";
import { loweringOf } from "../compiler/builders.ts";
import type { SizedInfo } from "../compiler/sized-info.ts";
import { input, type Value } from "../compiler/value.ts";
import type { Attrs } from "../core/attrs.ts";
import { cacheMeter } from "../core/built-in-metrics.ts";
import { callOp, EAGER, inContext, type Op, registerOp } from "../core/dispatch.ts";
import { type Content, type DType, isHalf, isHandle } from "../core/dtypes.ts";
import { blame, internal, unimplemented } from "../core/errors.ts";
import { LruCache } from "../core/lru.ts";
import { onCpu, transferToHost } from "../core/placement.ts";
import { timed } from "../core/profiling.ts";
import { type Dims, formatShape, type PartialShape, shapesCompatible, shapesEqual } from "../core/shape.ts";
import {
  type Argument,
  countOf,
  dtypesOf,
  flattenByName,
  groupByName,
  isListArgument,
  parseArgument,
} from "../core/signature.ts";
import { pinAll } from "../core/size.ts";
import { runNow, type Suspendable, wrapSteps } from "../core/suspension.ts";
import { HostTensor, type Tensor, type TensorInfo } from "../core/tensor.ts";
import type { ArgumentTypes, AttrSpecs, Effect, OpDefinition, OpFunction, Site, Traits } from "./definition.ts";
import { involvesDevice, prepareKernel, runExpansion } from "./placement.ts";
import { type Confined, eagerResources, OWN_RESOURCES } from "./resources.ts";
import { recordingUpdate, VariableView } from "./state/views.ts";

type Hook = (...args: unknown[]) => unknown;

/** A definition without its types, as the machinery sees it. */
const involvesGpu = (inputs: readonly Tensor[]): boolean => activeGpu() !== undefined || inputs.some(involvesDevice);

interface Definition
  extends Traits,
    Partial<
      Record<
        "partialValue" | "content" | "lower" | "expand" | "prefersKernel" | "kernel" | "asyncKernel" | "whenWatched",
        Hook
      >
    > {
  readonly inputs: ArgumentTypes;
  readonly outputs: ArgumentTypes;
  readonly attrs: AttrSpecs;
  readonly symbolic?: boolean;
  readonly shape: Hook;
  readonly constantInputs?: readonly string[];
  readonly movesOnly?: boolean;
  readonly gradient?:
    | (Record<string, unknown> & {
        saves: readonly string[];
        bilinear?: boolean;
        all?: Hook;
        keepsMissingUpstream?: boolean;
      })
    | null;
}

/** The ops whose kernels are the program's own JavaScript. */
export const userOpNames = new Set<string>();

const EAGER_SITE: Site = { resources: eagerResources };

/** Lowered ops, ready to run, by op, attributes and shapes. `null` marks a case that is left to the kernel. */
const lowered = new LruCache<string, Placeable | null>(2048, cacheMeter("op"));

/** A registered op. Its methods take and give flat lists, and call the definition with named ones. */
export class DefinedOp implements Op {
  readonly name: string;
  readonly inputs: readonly Argument[];
  readonly outputs: readonly Argument[];
  readonly attrs: AttrSpecs;
  readonly definition: Definition;
  readonly effect: Effect | undefined;
  /** The attributes that the inputs' dtypes and count do not already imply. */
  readonly #freeAttrs: readonly string[];
  #lastCall: { inputs: readonly TensorInfo[]; attrs: Attrs; executable: Placeable | null } | undefined;

  constructor(name: string, definition: Definition) {
    const parse = (args: ArgumentTypes): Argument[] =>
      Object.entries(args).map(([key, text]) => parseArgument(key, text, definition.attrs));
    this.name = name;
    this.inputs = parse(definition.inputs);
    this.outputs = parse(definition.outputs);
    this.attrs = definition.attrs;
    this.definition = definition;
    this.effect = definition.effect;
    this.#freeAttrs = Object.keys(this.attrs).filter(
      (key) => !this.inputs.some((arg) => arg.typeAttr === key && !arg.numberAttr),
    );
  }

  /** Whether the op may keep an input, other than in its outputs. */
  get retainsInputs(): boolean {
    const { effect, asyncKernel } = this.definition;
    return (effect !== undefined && effect !== "read") || asyncKernel !== undefined || userOpNames.has(this.name);
  }

  /** Whether the op changes a variable in a way that builds on its value, as `AssignAddVariableOp` does. */
  get updatesVariables(): boolean {
    const { effect, asyncKernel, replacesValue } = this.definition;
    return effect === "write" && !asyncKernel && !replacesValue;
  }

  get whenWatched(): Op["whenWatched"] {
    const { whenWatched } = this.definition;
    return (
      whenWatched &&
      ((inputs, attrs) => {
        const results = whenWatched(groupByName(this.inputs, attrs, inputs), attrs);
        return results === undefined ? undefined : this.flattenResults(results);
      })
    );
  }

  /** Flat outputs in the form that definitions and callers use: bare when there is one, else by name. */
  packResults<T>(flat: readonly T[], attrs: Attrs): unknown {
    if (this.outputs.length === 1) return isListArgument(this.outputs[0]) ? flat : flat[0];
    return this.outputs.length === 0 ? undefined : groupByName(this.outputs, attrs, flat);
  }

  flattenResults<T>(results: unknown): T[] {
    if (this.outputs.length === 1) return isListArgument(this.outputs[0]) ? [...(results as T[])] : [results as T];
    return flattenByName(this.outputs, results as Record<string, unknown>);
  }

  /** For each flat input or output, whether its argument is one of `names`. */
  flagsFor(args: readonly Argument[], attrs: Attrs, names: readonly string[] = []): boolean[] {
    const flags: boolean[] = [];
    for (const argument of args)
      for (let left = countOf(argument, attrs); left > 0; left--) flags.push(names.includes(argument.name));
    return flags;
  }

  /** Checks the inputs, and gives all that can be said of the outputs without running. */
  infer(inputs: readonly TensorInfo[], attrs: Attrs): TensorInfo[] {
    const { shape, partialValue, content } = this.definition;
    const named = groupByName(this.inputs, attrs, inputs);
    const shapes = this.flattenResults<PartialShape>(shape(named, attrs));
    const optional = <T>(hook: Hook | undefined): (T | undefined)[] => {
      const results = hook?.(named, attrs) as Record<string, T> | undefined;
      if (results === undefined) return [];
      if (this.outputs.length === 1) return this.flattenResults(results);
      return this.outputs.flatMap((arg) =>
        isListArgument(arg)
          ? ((results[arg.name] ?? new Array(countOf(arg, attrs)).fill(undefined)) as T[])
          : [results[arg.name]],
      );
    };
    const [partialValues, contents] = [optional<TensorInfo["partialValue"]>(partialValue), optional<Content>(content)];
    return dtypesOf(this.outputs, attrs).map((dtype, i) => ({
      dtype,
      shape: shapes[i],
      partialValue: partialValues[i],
      content: contents[i],
    }));
  }

  #context(outputs: readonly TensorInfo[], attrs: Attrs, site?: Site): object {
    return {
      shapes: this.packResults(
        outputs.map(({ shape }) => shape),
        attrs,
      ),
      dtypes: this.packResults(
        outputs.map(({ dtype }) => dtype),
        attrs,
      ),
      ...site,
      resources: (attrs as Confined)[OWN_RESOURCES] ?? site?.resources,
    };
  }

  /** A definition that contradicts itself must not pass for an answer. */
  #verify<T extends { dtype: DType; dims: Dims }>(results: T[], expected: readonly SizedInfo[]): T[] {
    for (const [i, { dtype, shape }] of expected.entries()) {
      if (results[i]?.dtype === dtype && shapesCompatible(results[i].dims, shape)) continue;
      const found = results[i] ? `${results[i].dtype} ${formatShape(results[i].dims)}` : "missing";
      throw internal(`output ${i} should be ${dtype} ${formatShape(shape)}, but is ${found}.`);
    }
    return results;
  }

  /** The outputs in primitives, or `undefined` when this case needs the kernel. Constant inputs come as tensors. */
  lower(operands: readonly (Value | HostTensor)[], attrs: Attrs, outputs: readonly SizedInfo[]): Value[] | undefined {
    const { lower, kernel, movesOnly } = this.definition;
    // Handles can be moved about like strings, and nothing more.
    if (!lower || (operands.some(({ dtype }) => isHandle(dtype)) && (kernel || !movesOnly))) return undefined;
    const widened = operands.map((operand) =>
      movesOnly || operand instanceof HostTensor || !isHalf(operand.dtype) ? operand : operand.cast("float32"),
    );
    const pack = <T>(part: (output: SizedInfo) => T): unknown => this.packResults(outputs.map(part), attrs);
    const context = {
      dims: pack(({ shape }) => shape),
      dtypes: pack(({ dtype }) => dtype),
      get shapes() {
        return pack(({ shape }) => shape && pinAll(shape));
      },
    };
    const results = loweringOf(
      (error) => blame(error, this.name),
      () => lower(groupByName(this.inputs, attrs, widened), attrs, context),
    );
    if (results === undefined) return undefined;
    const narrowed = this.flattenResults<Value>(results).map((value, i) =>
      isHalf(outputs[i].dtype) ? value.cast(outputs[i].dtype) : value,
    );
    return this.#verify(narrowed, outputs);
  }

  /** Whether the op gives way to other ops on these inputs. */
  expandsOn(inputs: readonly Tensor[], attrs: Attrs): boolean {
    const { expand, lower, kernel, prefersKernel } = this.definition;
    if (!expand || lower) return false;
    // Such a kernel saves copies in ordinary memory, and would have to download its variables.
    if (prefersKernel && usableGpu()) return true;
    return prefersKernel ? !prefersKernel(groupByName(this.inputs, attrs, inputs.map(infoOf)), attrs) : !kernel;
  }

  /** Calls the ops that this one stands for, in the current context. */
  expand(inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
    return this.flattenResults((this.definition.expand as Hook)(groupByName(this.inputs, attrs, inputs), attrs));
  }

  *#asyncKernel(inputs: readonly HostTensor[], attrs: Attrs, site: Site): Suspendable<HostTensor[]> {
    const outputs = this.infer(inputs.map(infoOf), attrs);
    const asyncKernel = (this.definition.asyncKernel as Hook)(
      groupByName(this.inputs, attrs, inputs),
      attrs,
      this.#context(outputs, attrs, site),
    );
    return this.#verify(this.flattenResults<HostTensor>(yield* asyncKernel as Suspendable<unknown>), outputs);
  }

  mayWait(inputs: readonly Tensor[]): boolean {
    return this.definition.asyncKernel !== undefined || involvesGpu(inputs);
  }

  /** A wrapper for the stretches of an update that an awaited call may have to build on. */
  #recorder(inputs: readonly HostTensor[], attrs: Attrs, site: Site): ReturnType<typeof recordingUpdate> | undefined {
    if (!this.updatesVariables || !VariableView.isObserved) return undefined;
    return recordingUpdate(inputs, (others) => inContext(EAGER, () => this.run(others, attrs, site)));
  }

  /** Runs the op at once. What its kernel reads must be on the host already. */
  run(inputs: readonly HostTensor[], attrs: Attrs, site = EAGER_SITE): HostTensor[] {
    const record = this.#recorder(inputs, attrs, site);
    return (record ? record(() => this.#compute(inputs, attrs, site)) : this.#compute(inputs, attrs, site)).map(
      handOut,
    );
  }

  *work(inputs: readonly HostTensor[], attrs: Attrs, site = EAGER_SITE): Suspendable<HostTensor[]> {
    const [record, work] = [this.#recorder(inputs, attrs, site), this.#work(inputs, attrs, site)];
    return (yield* record ? wrapSteps(work, record) : work).map(handOut);
  }

  #compute(inputs: readonly HostTensor[], attrs: Attrs, site: Site): HostTensor[] {
    const { lower, kernel, asyncKernel } = this.definition;
    const placeable = lower && this.#executable(inputs, attrs);
    if (placeable) return placeable.place().run(inputs);
    if (asyncKernel) return runNow(this.#asyncKernel(inputs, attrs, site));
    if (kernel && !this.expandsOn(inputs, attrs)) return this.#runKernel(inputs, attrs, site);
    const outputs = this.#inferExpansion(inputs, attrs);
    return this.#verify(
      inContext(EAGER, () => this.expand(inputs, attrs)).map((tensor) => tensor.host()),
      outputs,
    );
  }

  /** As `#compute`, with the transfers and other waits that each way of running needs first. */
  *#work(inputs: readonly HostTensor[], attrs: Attrs, site: Site): Suspendable<HostTensor[]> {
    const { lower, kernel, asyncKernel, constantInputs, carries } = this.definition;
    const isConstant = this.flagsFor(this.inputs, attrs, constantInputs);
    yield* transferToHost(inputs.filter((_, i) => isConstant[i]));
    const placeable = lower && this.#executable(inputs, attrs);
    if (placeable) return yield* launch(placeable.place(), inputs);
    if (!asyncKernel && (!kernel || this.expandsOn(inputs, attrs))) {
      const outputs = this.#inferExpansion(inputs, attrs);
      return this.#verify(yield* runExpansion(() => this.expand(inputs, attrs)), outputs);
    }

    if (involvesGpu(inputs)) yield* prepareKernel(this, inputs, attrs);
    if (carries)
      return asyncKernel ? yield* this.#asyncKernel(inputs, attrs, site) : this.#runKernel(inputs, attrs, site);
    noteCpuPlacement(() => this.name);
    if (asyncKernel) return yield* wrapSteps(this.#asyncKernel(inputs, attrs, site), onCpu);
    return onCpu(() => this.#runKernel(inputs, attrs, site));
  }

  #inferExpansion(inputs: readonly HostTensor[], attrs: Attrs): TensorInfo[] {
    const outputs = this.infer(inputs.map(infoOf), attrs);
    if (this.definition.expand) return outputs;
    throw unimplemented(`cannot run on ${inputs.map(({ dtype }) => dtype).join(", ") || "these attributes"}.`);
  }

  #runKernel(inputs: readonly HostTensor[], attrs: Attrs, site: Site): HostTensor[] {
    const outputs = this.infer(inputs.map(infoOf), attrs);
    const [named, context] = [groupByName(this.inputs, attrs, inputs), this.#context(outputs, attrs, site)];
    const results = timed(
      () => this.name,
      () => (this.definition.kernel as Hook)(named, attrs, context),
    );
    return this.#verify(this.flattenResults<HostTensor>(results), outputs);
  }

  #executable(inputs: readonly HostTensor[], attrs: Attrs): Placeable | null {
    const { constantInputs } = this.definition;
    if (constantInputs) return this.#findExecutable(inputs, attrs);
    // Comparing with the last call is several times quicker than building a key.
    const last = this.#lastCall;
    if (
      last?.inputs.length === inputs.length &&
      last.inputs.every(
        ({ dtype, shape }, i) => dtype === inputs[i].dtype && shapesEqual(shape, inputs[i].partialShape),
      ) &&
      this.#freeAttrs.every((name) => Object.is(last.attrs[name], attrs[name]))
    ) {
      return last.executable;
    }
    const executable = this.#findExecutable(inputs, attrs);
    this.#lastCall = { inputs: inputs.map(({ dtype, shape }) => ({ dtype, shape })), attrs, executable };
    return executable;
  }

  #findExecutable(inputs: readonly HostTensor[], attrs: Attrs): Placeable | null {
    const { constantInputs } = this.definition;
    const isConstant = constantInputs && this.flagsFor(this.inputs, attrs, constantInputs);
    let key = this.name;
    for (let i = 0; i < inputs.length; i++) {
      const { dtype, shape } = inputs[i];
      key += `|${dtype}`;
      for (let axis = 0; axis < shape.length; axis++) key += `,${shape[axis]}`;
      if (!isConstant?.[i]) continue;
      const { storage } = inputs[i];
      key += `=${dtype === "string" ? storage.join(";") : Array.from(storage as Float32Array, keyOfNumber)}`;
    }
    for (const name of this.#freeAttrs) key += `|${keyOfAttr(attrs[name])}`;

    const known = lowered.get(key);
    if (known !== undefined) return known;
    // The result is kept for all values of these shapes, so only the constant inputs may show theirs.
    const outputs = this.infer(
      inputs.map((tensor, i) => (isConstant?.[i] ? tensor.info() : { dtype: tensor.dtype, shape: tensor.dims })),
      attrs,
    );
    const values = inputs.map(({ dtype, shape }) => input(dtype, shape));
    const results = this.lower(
      inputs.map((tensor, i) => (isConstant?.[i] ? tensor : values[i])),
      attrs,
      outputs,
    );
    const program = results && { inputs: values, outputs: results };
    return lowered.set(key, program ? new Placeable(computationOf(program, () => this.name)) : null);
  }
}

/** A tape knows tensors by identity, so an op that passes one through must not return the same object. */
const handOut = (tensor: HostTensor): HostTensor => tensor.withShape(tensor.dims);
const infoOf = (tensor: Tensor): TensorInfo => tensor.info();
const keyOfNumber = (value: unknown): string => (Object.is(value, -0) ? "-0" : String(value));

function keyOfAttr(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(keyOfAttr)}]`;
  return typeof value === "string" ? `${value.length}:${value}` : keyOfNumber(value);
}

/** Registers an op under TensorFlow's name for it, and gives the function that calls it. */
export function defineOp<
  const I extends ArgumentTypes,
  const O extends ArgumentTypes,
  A extends AttrSpecs,
  const C extends keyof I = never,
  const Y extends boolean = false,
>(name: string, definition: OpDefinition<I, O, A, C, Y>): OpFunction<I, O, A> {
  const op = new DefinedOp(name, definition as unknown as Definition);
  registerOp(op);
  const call = (inputs: Readonly<Record<string, unknown>>, given?: Attrs): unknown => {
    const { attrs, outputs } = callOp(
      op,
      op.inputs.map(({ name: key }) => inputs[key]),
      given,
    );
    return op.packResults(outputs, attrs);
  };
  return Object.assign(call, { op }) as OpFunction<I, O, A>;
}

/** Adds the gradient of an op from a higher layer. The gradients of control flow ops are built from those same ops. */
export function defineGradient<I extends ArgumentTypes, O extends ArgumentTypes, A extends AttrSpecs>(
  { op }: OpFunction<I, O, A>,
  parts: NoInfer<Pick<OpDefinition<I, O, A, never>, "gradient" | "whenWatched">>,
): void {
  Object.assign(op.definition, parts);
}
