// The vector code of the gamma and Poisson draws in rejection.ts. Each lane draws one value, from words of its own.

import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { abs, negate } from "../../compiler/ir/floats.ts";
import type { Vec } from "../../compiler/ir/instructions.ts";
import { exp, log, pow } from "../../compiler/ir/math.ts";
import { counterAt, philoxBlock, skipAhead, skipRanges } from "../../compiler/templates/philox.ts";
import { lgamma } from "../../compiler/templates/special.ts";
import { denseCursor, loadAt, type OperandCursor, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import { ActiveLanes } from "../math/series-kernel.ts";
import { RESERVED_PER_VALUE } from "../random/sampling.ts";
import { boxMuller, uniformsOf } from "../random/sampling-kernels.ts";
import { LARGE_MEAN } from "./rejection.ts";

/** Gives the next number in the lanes of a mask, or in all. The other lanes keep their place in their sequence. */
type Source = (mask?: Vec) => Vec;

/** As in `Backwards`, each block of words gives a pair of numbers, of which the second comes first. */
function openSources(k: KernelBuilder, start: readonly Vec[]): { uniform: Source; normal: Source } {
  const counter = start.map((word) => k.copy(word));
  const sourceOf = (pairOf: (words: Vec[]) => Vec[]): Source => {
    const [held, isHolding] = [k.copy(k.constant("f64", 0)), k.copy(k.constant("m64", 0))];
    return (mask = k.constant("m64", -1)) => {
      const [next, needsBlock] = [k.copy(held), k.and(mask, k.not(isHolding))];
      k.if(k.any(needsBlock), "!=", 0, () => {
        const words = counter.map((word) => k.copy(word));
        const [first, second] = pairOf(philoxBlock(k, k.buffer("source0"), words));
        k.copy(k.select(needsBlock, second, next), next);
        k.copy(k.select(needsBlock, first, held), held);
        const moved = skipAhead(k, counter, k.keep(k.constant("u32", 1), needsBlock));
        for (const [i, word] of moved.entries()) k.copy(word, counter[i]);
      });
      k.copy(k.xor(isHolding, mask), isHolding);
      return next;
    };
  };
  return {
    uniform: sourceOf((words) => uniformsOf(k, words, "float64")),
    normal: sourceOf((words) => boxMuller(k, words, "float64")),
  };
}

/** `start` is the counter at which each lane's words begin. */
export type DrawVector = (lanes: ActiveLanes, start: readonly Vec[], parameter: Vec) => Vec;

function marsagliaTsang(lanes: ActiveLanes, start: readonly Vec[], alpha: Vec): Vec {
  const { k } = lanes;
  const { uniform, normal } = openSources(k, start);
  const isSmall = k.lt(alpha, 1);
  const d = k.add(alpha, k.select(isSmall, lanes.number(2 / 3), -1 / 3));
  const c = k.div(1 / 3, k.unary("sqrt", d));
  return lanes.iterate([0], () => {
    const x = normal();
    const [root, square] = [k.add(k.mul(c, x), 1), k.mul(x, x)];
    const v = k.mul(k.mul(root, root), root);
    const isTested = k.not(k.le(v, 0));
    const u = uniform(isTested);
    const isInSqueeze = k.lt(u, k.sub(1, k.mul(k.mul(square, 0.0331), square)));
    const isBelow = k.lt(log(k, u), k.add(k.mul(square, 0.5), k.mul(d, k.add(k.sub(1, v), log(k, v)))));
    const isAccepted = k.and(isTested, k.or(isInSqueeze, isBelow));
    const isScaled = k.and(isAccepted, isSmall);
    const scale = lanes.choose([[k.not(isScaled), 1]], () => pow(k, uniform(isScaled), k.div(1, alpha)));
    return { next: [k.mul(k.mul(d, v), scale)], goesOn: k.not(isAccepted) };
  })[0];
}

export const gammaVector: DrawVector = (lanes, start, alpha) => {
  const { k } = lanes;
  const exponential = (): Vec => negate(k, log(k, k.sub(1, openSources(k, start).uniform())));
  return lanes.choose([[k.lt(abs(k, k.sub(alpha, 1)), Number.EPSILON), exponential]], (rest) =>
    marsagliaTsang(rest, start, alpha),
  );
};

function countEvents(lanes: ActiveLanes, start: readonly Vec[], rate: Vec): Vec {
  const { k } = lanes;
  const [{ uniform }, limit] = [openSources(k, start), exp(k, negate(k, rate))];
  return lanes.iterate([-1, 1], ([count, product]) => {
    const next = k.mul(product, uniform());
    return { next: [k.add(count, 1), next], goesOn: k.lt(limit, next) };
  })[0];
}

function transformedRejection(lanes: ActiveLanes, start: readonly Vec[], rate: Vec, highest: number): Vec {
  const { k } = lanes;
  const { uniform } = openSources(k, start);
  const b = k.add(k.mul(k.unary("sqrt", rate), 2.53), 0.931);
  const [a, scale] = [k.sub(k.mul(b, 0.02483), 0.059), k.add(k.div(1.1328, k.sub(b, 3.4)), 1.1239)];
  const [squeeze, logRate] = [k.sub(0.9277, k.div(3.6224, k.sub(b, 2))), log(k, rate)];
  return lanes.iterate([0], () => {
    const [u, v] = [k.sub(uniform(), 0.5), uniform()];
    const margin = k.sub(0.5, abs(k, u));
    const count = k.unary("floor", k.add(k.add(k.mul(k.add(k.div(k.mul(a, 2), margin), b), u), rate), 0.43));
    const isSure = k.or(k.ne(count, count), k.and(k.le(0.07, margin), k.le(v, squeeze)));
    const isHopeless = k.or(k.lt(count, 0), k.and(k.lt(margin, 0.013), k.lt(margin, v)));
    const height = log(k, k.div(k.mul(v, scale), k.add(k.div(a, k.mul(margin, margin)), b)));
    const isBelow = k.le(height, k.sub(k.sub(k.mul(count, logRate), rate), lgamma(k, k.add(count, 1))));
    const isAccepted = k.or(isSure, k.and(isBelow, k.not(isHopeless)));
    return { next: [count], goesOn: k.or(k.lt(highest, count), k.not(isAccepted)) };
  })[0];
}

export const poissonVector =
  (highest: number): DrawVector =>
  (lanes, start, rate) =>
    lanes.choose([[lanes.k.lt(rate, LARGE_MEAN), (small) => countEvents(small, start, rate)]], (large) =>
      transformedRejection(large, start, rate, highest),
    );

/** A unit of work is one value. The sources are the key, the counter and each value's parameter. */
export function emitDraws(k: KernelBuilder, draw: DrawVector): void {
  const reservedBits = Math.log2(RESERVED_PER_VALUE);
  const indices: OperandCursor = { spec: { dtype: "iota", along: "dense" }, at: k.firstUnit, step: 1 };
  const cursors = ["source2", "result"].map((name) =>
    denseCursor("float64", k.add(k.buffer(name), k.mul(k.firstUnit, 8))),
  );
  sweep(k, k.sub(k.endUnit, k.firstUnit), [indices, ...cursors], 1, ([index, parameter, result], [lanes]) => {
    const start = skipRanges(k, counterAt(k, k.buffer("source1")), k.unsigned(loadAt(k, index, lanes)), reservedBits);
    storeAt(k, result, lanes, draw(new ActiveLanes(k, k.constant("m64", -1)), start, loadAt(k, parameter, lanes)));
  });
}
