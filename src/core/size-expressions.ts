// Integer expressions of symbolic dimensions. Each is a polynomial of atoms in one normal form, and is created once, so
// expressions that are equal by algebra are the same object. `size.ts` has the functions that other code calls.

import { internal } from "./errors.ts";

/** A size, stride, offset or count. Where no dimension varies, every one is a plain number. */
export type Size = number | SymbolicSize;

/** A coefficient times atoms, of which the newest comes first. */
export interface Monomial {
  readonly coefficient: number;
  readonly atoms: readonly SymbolicSize[];
}

/** The least and the greatest value that a size can have, whatever the guards. */
export type SizeBounds = readonly [low: number, high: number];

/** A function of plain numbers, applied to sizes. All its results come from one call for each binding. */
export interface SizeCall {
  readonly compute: (values: number[]) => readonly number[];
  readonly operands: readonly Size[];
  binding?: SizeBinding;
  results?: readonly number[];
}

export type SizeDefinition =
  | { readonly kind: "polynomial"; readonly terms: readonly Monomial[] }
  | { readonly kind: "symbol"; readonly position: number }
  | { readonly kind: "floorDiv" | "min" | "max"; readonly a: Size; readonly b: Size }
  | { readonly kind: "result"; readonly call: SizeCall; readonly position: number };

/** A dimension of 0 or 1 broadcasts or empties a tensor, so it is never a symbol. */
export const LEAST_SYMBOL = 2;

export class SymbolicSize {
  readonly space: SizeSpace;
  readonly id: number;
  readonly definition: SizeDefinition;
  /** Sorted by `compareTerms`. An atom has one term: itself. */
  readonly terms: readonly Monomial[];
  readonly bounds: SizeBounds;
  /** Its value under the binding that asked last. */
  value = 0;
  binding: SizeBinding | undefined;

  constructor(space: SizeSpace, id: number, definition: SizeDefinition, bounds: SizeBounds) {
    this.space = space;
    this.id = id;
    this.definition = definition;
    this.terms = definition.kind === "polynomial" ? definition.terms : [{ coefficient: 1, atoms: [this] }];
    this.bounds = bounds;
  }

  /** As text it is a name, for use in keys. JavaScript's arithmetic would record no guard, so it is refused. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toJSON();
    throw internal("A symbolic size was used as a plain number.");
  }

  toJSON(): string {
    return `s${this.id}`;
  }
}

/** The expressions of one set of symbols. */
export class SizeSpace {
  /** The values that the symbols have now. See `SizeBinding.run`. */
  current: SizeBinding | undefined;
  readonly #sizes = new Map<string, SymbolicSize>();
  readonly #calls = new Map<string, SizeCall>();
  readonly #results = new Map<string, Size>();
  readonly #identities = new Map<object, number>();

  symbol(position: number): SymbolicSize {
    return this.intern(`#${position}`, { kind: "symbol", position }, () => [LEAST_SYMBOL, Infinity]) as SymbolicSize;
  }

  /** The one size that has this key. */
  intern(key: string, definition: SizeDefinition, findBounds: () => SizeBounds): Size {
    const known = this.#sizes.get(key);
    if (known) return known;
    const bounds = findBounds();
    if (bounds[0] === bounds[1]) return bounds[0] + 0;
    const size = new SymbolicSize(this, this.#sizes.size, definition, bounds);
    this.#sizes.set(key, size);
    return size;
  }

  /** The layers of a model repeat the same arithmetic, so each operation is simplified once. */
  remember(operation: string, a: Size, b: Size, simplify: (space: SizeSpace, a: Size, b: Size) => Size): Size {
    const key = `${nameOf(a)} ${operation} ${nameOf(b)}`;
    let result = this.#results.get(key);
    if (result === undefined) {
      result = simplify(this, a, b);
      this.#results.set(key, result);
    }
    return result;
  }

  /** The results of a call. Those with the same function, operands and JSON of their settings are one call. */
  call<T>(
    compute: (values: number[], settings: T) => readonly number[],
    operands: readonly Size[],
    settings: T,
  ): Size[] {
    const key = `${this.#identityOf(compute)}(${operands.map(nameOf)})${JSON.stringify(settings)}`;
    const call = this.#calls.get(key) ?? { compute: (values) => compute(values, settings), operands };
    this.#calls.set(key, call);
    const results = (this.current as SizeBinding).resultsOf(call);
    return results.map((_, position) =>
      this.intern(`${this.#identityOf(call)}@${position}`, { kind: "result", call, position }, unbounded),
    );
  }

  #identityOf(object: object): number {
    return this.#identities.get(object) ?? this.#identities.set(object, this.#identities.size).size - 1;
  }
}

const unbounded = (): SizeBounds => [-Infinity, Infinity];

export const nameOf = (size: Size): string => (typeof size === "number" ? `${size}` : size.toJSON());

/** A condition under which some compiled code is right: the size lies within the bounds. */
export interface Guard {
  readonly size: SymbolicSize;
  readonly low: number;
  readonly high: number;
}

/** A value for each symbol of a space, and the guards that have been recorded for those values. */
export class SizeBinding {
  readonly space: SizeSpace;
  readonly symbols: readonly number[];
  readonly guards: Guard[] = [];
  /** How many times code that needs plain numbers has fixed a size. */
  pinCount = 0;

  constructor(space: SizeSpace, symbols: readonly number[]) {
    this.space = space;
    this.symbols = symbols;
  }

  /** Runs `body` with this binding as the example by which comparisons are decided. */
  run<T>(body: () => T): T {
    const outer = this.space.current;
    this.space.current = this;
    try {
      return body();
    } finally {
      this.space.current = outer;
    }
  }

  /** As `run`, for work that pauses, and so may be interleaved with work under another binding. */
  *runStepwise<T>(work: Generator<undefined, T>): Generator<undefined, T> {
    for (;;) {
      const state = this.run(() => work.next());
      if (state.done) return state.value;
      yield;
    }
  }

  /** The result of `body`, unless it pins a size or gives nothing. Then its guards are dropped too. */
  withoutPins<T>(body: () => T | undefined): T | undefined {
    const [guardCount, pinCount] = [this.guards.length, this.pinCount];
    const result = body();
    if (result !== undefined && this.pinCount === pinCount) return result;
    this.guards.length = guardCount;
    return undefined;
  }

  /** The recorded guards in their order, with one for each size. */
  mergedGuards(): Guard[] {
    const merged = new Map<SymbolicSize, Guard>();
    for (const { size, low, high } of this.guards) {
      const known = merged.get(size);
      merged.set(size, { size, low: Math.max(low, known?.low ?? low), high: Math.min(high, known?.high ?? high) });
    }
    return [...merged.values()];
  }

  /** Guards are tested in order, so a call is made only with operands that the guards before it allow. */
  satisfies(guards: readonly Guard[]): boolean {
    for (let i = 0; i < guards.length; i++) {
      const value = this.evaluate(guards[i].size);
      if (!(value >= guards[i].low && value <= guards[i].high)) return false;
    }
    return true;
  }

  evaluate(size: Size): number {
    if (typeof size === "number") return size;
    if (size.binding !== this) {
      size.value = this.#compute(size.definition);
      size.binding = this;
    }
    return size.value;
  }

  evaluateAll(sizes: readonly Size[]): number[] {
    const values: number[] = [];
    for (let i = 0; i < sizes.length; i++) values.push(this.evaluate(sizes[i]));
    return values;
  }

  resultsOf(call: SizeCall): readonly number[] {
    if (call.binding !== this) {
      call.results = call.compute(this.evaluateAll(call.operands));
      call.binding = this;
    }
    return call.results as readonly number[];
  }

  #compute(definition: SizeDefinition): number {
    switch (definition.kind) {
      case "polynomial": {
        let sum = 0;
        for (let i = 0; i < definition.terms.length; i++) {
          const { coefficient, atoms } = definition.terms[i];
          let product = coefficient;
          for (let j = 0; j < atoms.length; j++) product *= this.evaluate(atoms[j]);
          sum += product;
        }
        return sum;
      }
      case "symbol":
        return this.symbols[definition.position];
      case "floorDiv":
        return Math.floor(this.evaluate(definition.a) / this.evaluate(definition.b));
      case "min":
        return Math.min(this.evaluate(definition.a), this.evaluate(definition.b));
      case "max":
        return Math.max(this.evaluate(definition.a), this.evaluate(definition.b));
      case "result":
        return this.resultsOf(definition.call)[definition.position];
    }
  }
}

/** The binding of code in which every size is a plain number. */
export const NO_SYMBOLS = new SizeBinding(new SizeSpace(), []);
