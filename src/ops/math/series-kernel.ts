// Runs a function that sums a series or a continued fraction as vector code. Each lane stops by itself, so that its result
// does not depend on its neighbours.

import { custom } from "../../compiler/custom.ts";
import { MAX_TERMS, NEGLIGIBLE } from "../../compiler/interpreter/special/series.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { abs } from "../../compiler/ir/floats.ts";
import type { Vec } from "../../compiler/ir/instructions.ts";
import { workOf } from "../../compiler/schedule/launch.ts";
import { lanesFor } from "../../compiler/templates/formula.ts";
import { denseCursor, loadAt, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import { broadcastAll, type Value } from "../../compiler/value.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { ceilDiv } from "../../core/size.ts";

/** The lanes whose results are wanted. */
export class ActiveLanes {
  readonly k: KernelBuilder;
  readonly #mask: Vec;

  constructor(k: KernelBuilder, mask: Vec) {
    this.k = k;
    this.#mask = mask;
  }

  number(value: number): Vec {
    return this.k.constant("f64", value);
  }

  /** Each lane takes the first case whose mask is true in it, or else `otherwise`. A case that no lane takes is skipped. */
  choose(cases: readonly (readonly [Vec, Branch | number])[], otherwise: Branch): Vec {
    const { k } = this;
    const result = k.copy(this.number(Number.NaN));
    let left = this.#mask;
    for (const [mask, branch] of [...cases, [left, otherwise] as const]) {
      const own = k.and(left, mask);
      const take = (value: Vec | number): unknown => k.copy(k.select(own, value, result), result);
      if (typeof branch === "number") take(branch);
      else k.if(k.any(own), "!=", 0, () => take(branch(new ActiveLanes(k, own))));
      left = k.xor(left, own);
    }
    return result;
  }

  /** Applies `step`, for `n` from 1, until it says that a lane has finished. One that never does gets NaNs. */
  iterate(
    start: readonly (Vec | number)[],
    step: (state: readonly Vec[], n: Vec) => { next: Vec[]; goesOn: Vec },
  ): Vec[] {
    const { k } = this;
    const state = start.map((value) => k.copy(typeof value === "number" ? this.number(value) : value));
    const [active, n] = [k.copy(this.#mask), k.copy(this.number(1))];
    k.repeat(MAX_TERMS, () => {
      const { next, goesOn } = step(state, n);
      const kept = next.map((value, i) => k.select(active, value, state[i]));
      for (const [i, value] of kept.entries()) k.copy(value, state[i]);
      k.copy(k.and(active, goesOn), active);
      k.if(k.any(active), "==", 0, () => k.break());
      k.binary("add", n, 1, n);
    });
    return state.map((value) => k.select(active, Number.NaN, value));
  }

  matters(change: Vec, total: Vec): Vec {
    const { k } = this;
    return k.lt(k.mul(abs(k, total), NEGLIGIBLE), abs(k, change));
  }

  /** `1 + ratio(1) + ratio(1) * ratio(2) + ...`, up to the first negligible term. */
  sumSeries(ratio: (n: Vec) => Vec): Vec {
    return this.iterate([1, 1], ([sum, term], n) => {
      const next = this.k.mul(term, ratio(n));
      return { next: [this.k.add(sum, next), next], goesOn: this.matters(next, sum) };
    })[0];
  }
}

type Branch = (lanes: ActiveLanes) => Vec;

/** A function of up to three numbers, in plain JavaScript and as vector code. Both work in float64. */
export interface SeriesFunction {
  readonly name: string;
  ofNumbers(a: number, b: number, c: number): number;
  ofVectors(lanes: ActiveLanes, a: Vec, b: Vec, c: Vec): Vec;
}

/** The elements in a unit of work. */
const BLOCK = 256;
const CYCLES_PER_VECTOR = 400;

export function mapSeries({ name, ofNumbers, ofVectors }: SeriesFunction, ...operands: Value[]): Value {
  const { dtype } = operands[0];
  const sources = broadcastAll(operands.map((operand) => operand.cast("float64")));
  const names = ["result", ...sources.map((_, i) => `source${i}`)];
  const emit = (k: KernelBuilder): void => {
    const first = k.mul(k.firstUnit, BLOCK);
    const count = k.sub(k.min(k.mul(k.endUnit, BLOCK), k.parameter("count")), first);
    const starts = names.map((buffer) => denseCursor("float64", k.add(k.buffer(buffer), k.mul(first, 8))));
    sweep(k, count, starts, 1, ([result, ...given], [lanes]) => {
      const [a, b = a, c = a] = given.map((cursor) => loadAt(k, cursor, lanes));
      const all = new ActiveLanes(k, k.constant("m64", -1));
      storeAt(k, result, lanes, ofVectors(all, a, b, c));
    });
  };
  return custom(
    {
      name,
      interpret(tensors, shape) {
        const [a, b = a, c = a] = tensors.map(numbersOf);
        return fromNumbers(
          "float64",
          shape,
          (a as Float64Array).map((x, i) => ofNumbers(x, b[i], c[i])),
        );
      },
      emit: (k) => k.withLanes(lanesFor(k.target, ["float64"]), () => emit(k)),
      launch: (_, { count }, target) => ({
        parameters: { count },
        units: ceilDiv(count, BLOCK),
        work: workOf(count, CYCLES_PER_VECTOR / lanesFor(target, ["float64"])),
      }),
    },
    sources,
    "float64",
    sources[0].dims,
  ).cast(dtype);
}
