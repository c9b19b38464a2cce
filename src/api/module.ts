import { checkOptions } from "../core/options.ts";
import { Variable } from "../ops/state/variable.ts";
import { type Child, isHolder, isTrackable } from "./tracking/children.ts";

export interface ModuleOptions {
  /** The name of the class by default. */
  readonly name?: string;
}

/** A Keras layer, which lists its own variables. */
interface WeightHolder {
  readonly weights: readonly Variable[];
  readonly trainableWeights: readonly Variable[];
}

const holdsWeights = (value: object): value is WeightHolder => "trainableWeights" in value;

function valuesInOrder(holder: object): unknown[] {
  if (Array.isArray(holder) || holder instanceof Set) return [...holder];
  const entries = holder instanceof Map ? [...holder] : Object.entries(holder);
  return entries.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, value]) => value);
}

/** The objects below a module, in TensorFlow's order: its fields by name, and then what its submodules hold. */
function partsOf(module: object, seen = new Set<unknown>([module])): object[] {
  const flatten = (value: unknown): object[] => {
    if (typeof value !== "object" || value === null || seen.has(value)) return [];
    seen.add(value);
    return isHolder(value) && !isTrackable(value) ? valuesInOrder(value).flatMap(flatten) : [value];
  };
  const own = valuesInOrder(module).flatMap(flatten);
  return [...own, ...own.flatMap((part) => (part instanceof Module ? partsOf(part, seen) : []))];
}

function variablesOf(module: Module, kind: keyof WeightHolder): Variable[] {
  const found = partsOf(module).flatMap((part) => {
    if (part instanceof Variable) return kind === "weights" || part.trainable ? part : [];
    return holdsWeights(part) ? part[kind] : [];
  });
  return [...new Set(found)];
}

/**
 * A named container of variables, which checkpoints and SavedModels can save. It finds the variables, modules and Keras
 * layers in its public fields, also inside arrays, maps, sets and other objects. `#private` fields are not followed.
 */
export class Module {
  readonly name: string;

  constructor(options: ModuleOptions = {}) {
    checkOptions("Module", options, ["name"]);
    this.name = options.name ?? new.target.name;
  }

  /** Every variable here or below, once each. */
  get variables(): Variable[] {
    return variablesOf(this, "weights");
  }

  get trainableVariables(): Variable[] {
    return variablesOf(this, "trainableWeights");
  }

  get nonTrainableVariables(): Variable[] {
    const trainable = new Set(this.trainableVariables);
    return this.variables.filter((variable) => !trainable.has(variable));
  }

  /** Every module below this one, at any depth. */
  get submodules(): Module[] {
    return partsOf(this).filter((part) => part instanceof Module);
  }

  /** @internal */
  trackedChildren(): Iterable<Child> {
    return Object.entries(this);
  }
}
