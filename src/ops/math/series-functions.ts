// The special functions that are sums of varying length, as vector code. Their twins in compiler/interpreter/special/ say
// where each formula comes from.

import { ASYMPTOTIC_FROM, polygamma, zeta } from "../../compiler/interpreter/special/gamma.ts";
import {
  betainc,
  CANCELLED,
  type GammaSplit,
  NORMAL_FROM,
  splitGamma,
} from "../../compiler/interpreter/special/incomplete.ts";
import { dawsn, EULER_GAMMA, expint, scaledBessel, spence } from "../../compiler/interpreter/special/integrals.ts";
import { BERNOULLI, TINY } from "../../compiler/interpreter/special/series.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { erfc } from "../../compiler/ir/erf.ts";
import { abs, negate, withSignOf } from "../../compiler/ir/floats.ts";
import type { Vec } from "../../compiler/ir/instructions.ts";
import { exp, expm1, log, log1p, pow } from "../../compiler/ir/math.ts";
import { horner } from "../../compiler/ir/polynomial.ts";
import { digamma, lgamma, stirlingTerms } from "../../compiler/templates/special.ts";
import type { ActiveLanes, SeriesFunction } from "./series-kernel.ts";

const [INFINITY, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];

const square = (k: KernelBuilder, x: Vec): Vec => k.mul(x, x);
const isWhole = (k: KernelBuilder, x: Vec): Vec => k.eq(k.sub(x, k.unary("floor", x)), 0);
const isEven = (k: KernelBuilder, x: Vec): Vec => isWhole(k, k.mul(x, 0.5));

export const bessel = (order: 0 | 1, isScaled: boolean): SeriesFunction => ({
  name: `Bessel I${order}${isScaled ? "e" : ""}`,
  ofNumbers: (x) => scaledBessel(order, x) * (isScaled ? 1 : Math.exp(Math.abs(x))),
  ofVectors(lanes, x) {
    const { k } = lanes;
    const size = abs(k, x);
    const near = (own: ActiveLanes): Vec => {
      const half = k.mul(x, 0.5);
      const sum = own.sumSeries((n) => k.div(square(k, half), k.mul(n, k.add(n, order))));
      const value = order === 0 ? sum : k.mul(sum, half);
      return isScaled ? k.mul(value, exp(k, negate(k, size))) : value;
    };
    return lanes.choose([[k.lt(size, 20), near]], (own) => {
      const sum = own.sumSeries((n) => k.div(k.sub(square(k, k.fma(n, 2, -1)), 4 * order), k.mul(k.mul(n, 8), size)));
      const scaled = k.div(order === 0 ? sum : withSignOf(k, x, sum), k.unary("sqrt", k.mul(size, 2 * Math.PI)));
      return isScaled ? scaled : k.mul(scaled, exp(k, size));
    });
  },
});

export const DAWSON: SeriesFunction = {
  name: "Dawson's integral",
  ofNumbers: dawsn,
  ofVectors(lanes, x) {
    const { k } = lanes;
    const squared = square(k, x);
    const near = (own: ActiveLanes): Vec => {
      const sum = own.sumSeries((n) => k.div(k.mul(squared, k.fma(n, 2, -1)), k.mul(n, k.fma(n, 2, 1))));
      return k.mul(k.mul(x, exp(k, negate(k, squared))), sum);
    };
    return lanes.choose([[k.lt(abs(k, x), 7), near]], (own) =>
      k.div(
        own.sumSeries((n) => k.div(k.sub(n, 0.5), squared)),
        k.add(x, x),
      ),
    );
  },
};

export const EXPONENTIAL_INTEGRAL: SeriesFunction = {
  name: "exponential integral",
  ofNumbers: expint,
  ofVectors(lanes, x) {
    const { k } = lanes;
    const near = (own: ActiveLanes): Vec =>
      k.fma(
        x,
        own.sumSeries((n) => k.div(k.mul(x, n), square(k, k.add(n, 1)))),
        k.add(log(k, x), EULER_GAMMA),
      );
    const far = (own: ActiveLanes): Vec =>
      k.mul(
        k.div(exp(k, x), x),
        own.sumSeries((n) => k.div(n, x)),
      );
    return lanes.choose(
      [
        [k.lt(x, 0), NAN],
        [k.lt(x, 45), near],
      ],
      far,
    );
  },
};

export const SPENCE: SeriesFunction = {
  name: "Spence's integral",
  ofNumbers: spence,
  ofVectors(lanes, x) {
    const { k } = lanes;
    return lanes.choose(
      [
        [k.eq(x, 0), Math.PI ** 2 / 6],
        [k.or(k.lt(x, 0), k.eq(x, INFINITY)), NAN],
      ],
      (own) => {
        const isLarge = k.lt(1.5, x);
        const y = k.select(isLarge, k.div(1, x), x);
        const [isSmall, logarithm] = [k.lt(y, 0.5), log(k, y)];
        const z = k.select(isSmall, y, k.sub(1, y));
        const dilogarithm = k.mul(
          z,
          own.sumSeries((n) => k.mul(z, square(k, k.div(n, k.add(n, 1))))),
        );
        const reflected = k.sub(k.sub(Math.PI ** 2 / 6, k.mul(logarithm, log1p(k, negate(k, y)))), dilogarithm);
        const value = k.select(isSmall, reflected, dilogarithm);
        return k.select(isLarge, k.sub(k.mul(square(k, logarithm), -0.5), value), value);
      },
    );
  },
};

function zetaOfPositive(lanes: ActiveLanes, x: Vec, q: Vec): Vec {
  const { k } = lanes;
  const [power, far] = [negate(k, x), k.add(x, ASYMPTOTIC_FROM)];
  // The last term is the first that is negligible or far enough out. It is not in the sum.
  const [sum, last, z] = lanes.iterate([0, 0, q], ([before, previous], n) => {
    const [total, next] = [k.add(before, previous), k.add(q, k.sub(n, 1))];
    const term = pow(k, next, power);
    return { next: [total, term, next], goesOn: k.and(k.lt(next, far), lanes.matters(term, total)) };
  });
  let factor = k.mul(k.div(x, k.add(z, z)), last);
  let tail = k.fma(last, 0.5, k.div(pow(k, z, k.sub(1, x)), k.sub(x, 1)));
  for (const [i, number] of BERNOULLI.entries()) {
    tail = k.fma(factor, number, tail);
    const rise = k.mul(k.add(x, 2 * i + 1), k.add(x, 2 * i + 2));
    factor = k.mul(factor, k.div(rise, k.mul(square(k, z), (2 * i + 3) * (2 * i + 4))));
  }
  return k.add(sum, k.select(k.lt(z, far), last, tail));
}

function emitZeta(lanes: ActiveLanes, x: Vec, q: Vec): Vec {
  const { k } = lanes;
  const ofNegative = (own: ActiveLanes): Vec => {
    const bases = [k.sub(q, k.unary("floor", q)), k.sub(k.unary("ceil", q), q), k.sub(1, q)];
    const [positives, from, to] = bases.map((base) => zetaOfPositive(own, x, base));
    return k.add(positives, k.select(isEven(k, x), k.sub(from, to), k.sub(to, from)));
  };
  return lanes.choose(
    [
      [k.eq(x, 1), INFINITY],
      [k.not(k.and(k.lt(1, x), k.eq(q, q))), NAN],
      [k.lt(0, q), (own) => zetaOfPositive(own, x, q)],
      [k.eq(q, k.unary("floor", q)), (own) => k.select(isEven(k, x), own.number(INFINITY), NAN)],
      [k.not(isWhole(k, x)), NAN],
    ],
    ofNegative,
  );
}

export const ZETA: SeriesFunction = { name: "zeta", ofNumbers: zeta, ofVectors: emitZeta };

export const POLYGAMMA: SeriesFunction = {
  name: "polygamma",
  ofNumbers: polygamma,
  ofVectors(lanes, order, x) {
    const { k } = lanes;
    const isValid = k.and(isWhole(k, order), k.le(0, order));
    return lanes.choose(
      [
        [k.not(isValid), NAN],
        [k.eq(order, 0), () => digamma(k, x)],
      ],
      (own) => {
        const next = k.add(order, 1);
        const size = k.mul(exp(k, lgamma(k, next)), emitZeta(own, next, x));
        return k.select(isEven(k, next), size, negate(k, size));
      },
    );
  },
};

/** `x ** a * exp(-x) / gamma(a)`. */
function gammaFactor(lanes: ActiveLanes, a: Vec, x: Vec): Vec {
  const { k } = lanes;
  const directly = (): Vec => exp(k, k.sub(k.sub(k.mul(a, log(k, x)), x), lgamma(k, a)));
  return lanes.choose([[k.lt(a, ASYMPTOTIC_FROM), directly]], () => {
    const excess = k.div(k.sub(x, a), a);
    const logRatio = k.select(k.lt(excess, -0.5), log(k, k.div(x, a)), log1p(k, excess));
    const correction = k.div(horner(k, k.div(1, square(k, a)), stirlingTerms()), a);
    return k.mul(k.unary("sqrt", k.div(a, 2 * Math.PI)), exp(k, k.sub(k.mul(a, k.sub(logRatio, excess)), correction)));
  });
}

type GammaPart = keyof GammaSplit;

function splitBySeries(lanes: ActiveLanes, part: GammaPart, a: Vec, x: Vec, factor: Vec): Vec {
  const { k } = lanes;
  const start = part === "slope" ? [1, 1, 0, 0] : [1, 1];
  const [sum, , sumSlope] = lanes.iterate(start, ([total, term, totalSlope, termSlope], n) => {
    const ratio = k.div(x, k.add(a, n));
    const next = k.mul(term, ratio);
    const slope = termSlope && k.mul(k.sub(termSlope, k.div(term, k.add(a, n))), ratio);
    return {
      next: [k.add(total, next), next, ...(slope ? [k.add(totalSlope, slope), slope] : [])],
      goesOn: lanes.matters(next, total),
    };
  });
  const scale = k.div(factor, a);
  const lower = k.min(k.mul(scale, sum), 1);
  if (part === "lower") return lower;
  if (part === "slope") return k.fma(lower, k.sub(log(k, x), digamma(k, k.add(a, 1))), k.mul(scale, sumSlope));
  const [upper, half] = [k.sub(1, lower), k.mul(a, 0.5)];
  const bySlope = (own: ActiveLanes): Vec =>
    k.mul(negate(k, a), splitBySeries(own, "slope", half, x, gammaFactor(own, half, x)));
  return lanes.choose([[k.lt(upper, CANCELLED), bySlope]], () => upper);
}

function splitByFraction(lanes: ActiveLanes, part: GammaPart, a: Vec, x: Vec, factor: Vec): Vec {
  const { k } = lanes;
  const first = k.sub(k.add(x, 1), a);
  const inverse = k.div(1, first);
  const start = [inverse, INFINITY, first, ...(part === "slope" ? [inverse, 0, negate(k, inverse)] : [])];
  const [value, , , valueRate] = lanes.iterate(start, ([sofar, forward, backward, sofarRate, ...rates], n) => {
    const [numerator, denominator] = [k.mul(n, k.sub(a, n)), k.fma(n, 2, first)];
    const before = [forward, backward];
    const after = before.map((ratio) => k.add(denominator, k.div(numerator, ratio)));
    const change = k.div(after[0], after[1]);
    const next = [k.mul(sofar, change), ...after];
    let distance = abs(k, k.sub(change, 1));
    if (part === "slope") {
      const newRates = rates.map((rate, i) =>
        k.div(k.sub(k.div(k.sub(n, k.mul(numerator, rate)), before[i]), 1), after[i]),
      );
      const rateChange = k.sub(newRates[0], newRates[1]);
      next.push(k.add(sofarRate, rateChange), ...newRates);
      distance = k.add(distance, abs(k, rateChange));
    }
    return { next, goesOn: k.le(4 * Number.EPSILON, distance) };
  });
  const upper = k.mul(factor, value);
  if (part !== "slope") return part === "upper" ? upper : k.sub(1, upper);
  return k.mul(upper, k.sub(k.sub(digamma(k, a), log(k, x)), valueRate));
}

function splitByNormal(k: KernelBuilder, part: GammaPart, a: Vec, x: Vec, factor: Vec): Vec {
  if (part === "slope") return k.div(negate(k, factor), k.unary("sqrt", k.mul(a, x)));
  const root = expm1(k, k.div(log1p(k, k.div(k.sub(x, a), a)), 3));
  const score = k.mul(k.add(root, k.div(1 / 9, a)), k.unary("sqrt", k.mul(a, 4.5)));
  return k.mul(erfc(k, part === "lower" ? negate(k, score) : score), 0.5);
}

export const incompleteGamma = (part: GammaPart): SeriesFunction => ({
  name: `incomplete gamma (${part})`,
  ofNumbers: (a, x) => splitGamma(a, x)[part],
  ofVectors(lanes, a, x) {
    const { k } = lanes;
    const [isValid, atZero] = [k.and(k.lt(0, a), k.le(0, x)), Number(part === "upper")];
    const factor = gammaFactor(lanes, a, x);
    return lanes.choose(
      [
        [part === "upper" ? k.and(k.eq(x, 0), isValid) : k.eq(x, 0), atZero],
        [k.not(isValid), NAN],
        [k.eq(x, INFINITY), Number(part === "lower")],
        [k.eq(a, INFINITY), atZero],
        [k.lt(NORMAL_FROM, a), () => splitByNormal(k, part, a, x, factor)],
        [k.lt(x, k.add(a, 1)), (own) => splitBySeries(own, part, a, x, factor)],
      ],
      (own) => splitByFraction(own, part, a, x, factor),
    );
  },
});

function betaByFraction(lanes: ActiveLanes, a: Vec, b: Vec, x: Vec, complement: Vec): Vec {
  const { k } = lanes;
  const total = k.add(a, b);
  const nonZero = (value: Vec): Vec => k.select(k.eq(value, 0), TINY, value);
  const [fraction] = lanes.iterate([1, 1 / TINY, 1], ([value, above, below], n) => {
    const [half, shifted] = [k.unary("floor", k.mul(n, 0.5)), k.add(a, n)];
    const top = k.select(
      isEven(k, n),
      k.mul(half, k.sub(b, half)),
      negate(k, k.mul(k.add(a, half), k.add(total, half))),
    );
    const numerator = k.div(k.mul(x, top), k.mul(k.sub(shifted, 1), shifted));
    const [upper, lower] = [nonZero(k.add(k.div(numerator, above), 1)), k.div(1, nonZero(k.fma(numerator, below, 1)))];
    const change = k.mul(upper, lower);
    return { next: [k.mul(value, change), upper, lower], goesOn: k.lt(2 * Number.EPSILON, abs(k, k.sub(change, 1))) };
  });
  const factor = k.mul(gammaFactor(lanes, a, k.mul(total, x)), gammaFactor(lanes, b, k.mul(total, complement)));
  return k.div(k.mul(k.div(factor, gammaFactor(lanes, total, total)), fraction), a);
}

export const INCOMPLETE_BETA: SeriesFunction = {
  name: "incomplete beta",
  ofNumbers: betainc,
  ofVectors(lanes, a, b, x) {
    const { k } = lanes;
    const isValid = [k.lt(0, a), k.lt(0, b), k.le(0, x), k.le(x, 1)].reduce((p, q) => k.and(p, q));
    const ends = [
      [k.not(isValid), NAN],
      [k.eq(x, 0), 0],
      [k.eq(x, 1), 1],
      [k.eq(k.add(a, b), INFINITY), NAN],
    ] as const;
    return lanes.choose(ends, (own) => {
      const isLow = k.lt(x, k.div(k.add(a, 1), k.add(k.add(a, b), 2)));
      const ordered = (p: Vec, q: Vec): [Vec, Vec] => [k.select(isLow, p, q), k.select(isLow, q, p)];
      const value = betaByFraction(own, ...ordered(a, b), ...ordered(x, k.sub(1, x)));
      return k.select(isLow, value, k.sub(1, value));
    });
  },
};
