// The specializations of one function. The first few are planned for their shapes alone. After those, the sizes that
// have varied become symbols, and a new size costs only the guards and the expressions of a template.

import { infoAt, isConcreteInfo } from "../../compiler/sized-info.ts";
import { type Sample, SymbolicSignature, sampleOf } from "../../compiler/symbols.ts";
import { measureCompile } from "../../core/built-in-metrics.ts";
import { Incremental, type Stepwise } from "../../core/incremental.ts";
import { LruCache } from "../../core/lru.ts";
import { isFullyKnown } from "../../core/shape.ts";
import { type Guard, NO_SYMBOLS, type SizeBinding } from "../../core/size-expressions.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import type { Plan } from "../../plan/plan.ts";
import type { PlanRunner } from "../../plan/run.ts";
import { optimize } from "../passes/index.ts";
import type { FunctionGraph } from "../tracer.ts";
import { type GraphOptimizerOptions, withDefaults } from "./options.ts";
import { fits, hashOf, infosEqual, signatureOf } from "./signature.ts";
import { type Remainder, type Specialization, type SpecializationTemplate, specialize } from "./specialization.ts";
import { type Layout, layOut } from "./tasks.ts";

/** Specializations kept for one function, beyond those that a single run may need. */
const CAPACITY = 256;

/** How many sets of shapes are planned concretely. Many functions only ever meet a full batch and a last, smaller one. */
const CONCRETE_PLANS = 2;
/** The samples that decide which sizes vary, and the templates that may follow one specialization. */
const [MAX_SAMPLES, MAX_TEMPLATES] = [8, 32];

interface GuardedSpecialization {
  readonly signature: SymbolicSignature;
  readonly guards: readonly Guard[];
  readonly template: SpecializationTemplate;
  /** The templates with symbols that follow its instances, the newest first. */
  followers: GuardedSpecialization[];
}

/** The tensors of one run, by slot. */
export type Slots = (HostTensor | undefined)[];

export interface KeptSpecialization extends Specialization {
  readonly id: number;
  /** What it assumes of the deciding slots of the specialization before. */
  readonly signature: readonly TensorInfo[];
  /** The template that it is an instance of, and the values of the symbols. */
  readonly source: Pick<GuardedSpecialization, "followers">;
  readonly binding: SizeBinding;
  /** The specialization that last followed it, which is tried first. */
  next?: KeptSpecialization;
  /** These are made when they are first needed. */
  plan?: Plan;
  runner?: PlanRunner;
}

interface KeptEntry {
  readonly previous: number;
  readonly signature: readonly TensorInfo[];
  readonly specialization: Incremental<KeptSpecialization>;
}

export class Specializations {
  /** The function after the passes. */
  readonly fn: FunctionGraph;
  readonly layout: Layout;
  /** An empty specialization that precedes the first. All tasks remain after it. */
  readonly start: KeptSpecialization;
  readonly #options: Required<GraphOptimizerOptions>;
  readonly #kept: LruCache<number, KeptEntry>;
  /** The sizes that specializations were planned for, by how much of the function was left. */
  readonly #samples = new Map<string, readonly Sample[]>();
  #count = 0;

  constructor(
    original: FunctionGraph,
    areDistinct: boolean,
    invariantInputs: readonly boolean[],
    optimized?: FunctionGraph,
  ) {
    this.fn = optimized ?? measureCompile("graph", () => optimize(original, areDistinct));
    this.layout = layOut(this.fn, areDistinct, invariantInputs);
    this.#options = withDefaults(original.options);
    this.#kept = new LruCache(CAPACITY + (this.fn.body.length >> 3));
    this.#samples.set("0 0", original.earlierShapes?.map((shapes) => new Map(shapes.entries())) ?? []);
    this.start = {
      id: 0,
      signature: [],
      source: { followers: [] },
      binding: NO_SYMBOLS,
      constants: [],
      steps: [],
      copies: [],
      deciding: this.layout.inputs,
      remaining: { deferred: [], unseen: 0, known: { slots: new Map() } },
    };
  }

  /** The specialization that followed this one last time, if it fits again. */
  repeated({ deciding, next }: KeptSpecialization, slots: Slots): KeptSpecialization | undefined {
    for (let i = 0; next && i < deciding.length; i++)
      if (!fits(slots[deciding[i]] as HostTensor, next.signature[i])) return undefined;
    return next;
  }

  /** The specialization that follows one that has run. */
  after(previous: KeptSpecialization, slots: Slots): Suspendable<KeptSpecialization> {
    return this.following(
      previous,
      previous.deciding.map((slot) => signatureOf(slots[slot] as HostTensor)),
    );
  }

  /** The specialization that follows one, given what is in its deciding slots. */
  *following(previous: KeptSpecialization, signature: readonly TensorInfo[]): Suspendable<KeptSpecialization> {
    const hash = hashOf(signature, previous.id);
    let kept = this.#kept.get(hash);
    if (kept?.previous !== previous.id || !kept.signature.every((info, i) => infosEqual(info, signature[i])))
      kept = this.#kept.set(hash, { previous: previous.id, signature, specialization: this.plan(previous, signature) });
    previous.next = yield* kept.specialization.get();
    return previous.next;
  }

  plan(previous: KeptSpecialization, signature: readonly TensorInfo[]): Incremental<KeptSpecialization> {
    // The previous specialization's symbolic sizes now have values, and may get new symbols in this one.
    const { slots } = (previous.remaining as Remainder).known;
    const carried = [...slots].filter(([, info]) => isFullyKnown(info.shape) && !isConcreteInfo(info));
    const keys = [...previous.deciding, ...carried.map(([slot]) => slot)];
    const infos = [...signature, ...carried.map(([, info]) => infoAt(info, previous.binding))];
    const instanceOf = (source: GuardedSpecialization, binding: SizeBinding): KeptSpecialization =>
      Object.assign(source.template(binding), { id: ++this.#count, signature, source, binding });
    for (const source of previous.source.followers) {
      const binding = source.signature.bind(infos);
      if (binding?.satisfies(source.guards)) return Incremental.of(instanceOf(source, binding));
    }
    const planning = (): Stepwise<GuardedSpecialization> => this.#planTemplate(previous, keys, infos);
    return new Incremental("graph", function* () {
      const source = yield* planning();
      return instanceOf(source, source.signature.example);
    });
  }

  *#planTemplate(
    previous: KeptSpecialization,
    keys: readonly number[],
    infos: readonly TensorInfo[],
  ): Stepwise<GuardedSpecialization> {
    const { deferred, unseen, known } = previous.remaining as Remainder;
    const position = `${unseen} ${deferred.length}`;
    const samples = this.#samples.get(position) ?? [];
    const isDue = samples.length >= CONCRETE_PLANS || previous.binding.symbols.length > 0;
    const options = this.#options;
    const attempt = function* (layout: Layout, earlier: readonly Sample[]) {
      const signature = new SymbolicSignature(infos, keys, earlier);
      const slots = new Map([...known.slots, ...keys.map((slot, i) => [slot, signature.infos[i]] as const)]);
      const { example } = signature;
      const template = yield* example.runStepwise(
        specialize(layout, { deferred, unseen, known: { slots } }, options, example),
      );
      return template && { signature, guards: example.mergedGuards(), template, followers: [] };
    };
    const given = [...known.slots].map(([slot, info]) => [slot, infoAt(info, previous.binding)] as const);
    const sample = new Map(
      [...given, ...keys.map((slot, i) => [slot, infos[i]] as const)].map(([slot, info]) => [slot, sampleOf(info)]),
    );
    this.#samples.set(position, [sample, ...samples.slice(0, MAX_SAMPLES - 1)]);

    const symbolic = isDue && options.constantFolding ? yield* attempt(this.layout, samples) : undefined;
    const planned = symbolic ?? ((yield* attempt(this.layout, [])) as GuardedSpecialization);
    // Many instances can share a concrete follower, but one concrete specialization needs only the cache.
    if (planned.signature.hasSymbols || previous.binding.symbols.length > 0)
      previous.source.followers = [planned, ...previous.source.followers.slice(0, MAX_TEMPLATES - 1)];
    return planned;
  }
}
