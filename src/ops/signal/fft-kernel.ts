// Short Fourier transforms along the second axis of `[outer, length, inner, parts]`. Each lane of a vector works on a
// transform of its own, in place in scratch memory, by decimation in frequency.

import { type CustomLaunch, custom } from "../../compiler/custom.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { bytesOf, laneTypeOf } from "../../compiler/ir/casts.ts";
import { negate } from "../../compiler/ir/floats.ts";
import type { Address, Int, Vec } from "../../compiler/ir/instructions.ts";
import { constantParameters } from "../../compiler/schedule/body.ts";
import { workOf } from "../../compiler/schedule/launch.ts";
import { lanesFor, loadConstant } from "../../compiler/templates/formula.ts";
import { constant, type Value } from "../../compiler/value.ts";
import { allocate, type DType } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { indicesUpTo, type Shape, sizeOf } from "../../core/shape.ts";
import { derive, estimateOf, minus, type Size, times } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { ADJACENT_LANES, ADJACENT_POINTS, type PointCursor, readPoints, writePoints } from "./fft-points.ts";

/** With the widest vectors, this many complex numbers in each lane fit the scratch memory. */
export const LONGEST_KERNEL = 2048;
const RADICES = [4, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31];

export interface FourierKind {
  readonly inverse: boolean;
  /** Whether the signal is real, and the spectrum therefore only its first half. */
  readonly real: boolean;
}

/** How many frequencies the spectrum of a real signal of this length has. */
export const binCount = (length: number): number => (length <= 0 ? length : Math.floor(length / 2) + 1);

/** The radix of each pass, if the kernel can transform this length. */
export function radicesOf(length: number): number[] | undefined {
  const radices: number[] = [];
  let rest = length;
  for (const radix of RADICES) for (; rest % radix === 0; rest /= radix) radices.push(radix);
  return rest === 1 && length <= LONGEST_KERNEL ? radices : undefined;
}

/** `count` pairs of the parts of `exp(-2πi * power / period)`. */
export function rootsOfUnity(count: number, period: number, powerAt: (position: number) => number): Float64Array {
  const parts = allocate("float64", 2 * count);
  for (let i = 0; i < count; i++) {
    const quarters = (4 * (powerAt(i) % period)) / period;
    const [cos, sin] = [Math.cos((quarters * Math.PI) / 2), -Math.sin((quarters * Math.PI) / 2)];
    // Whole quarter turns are exact, so that a spectrum which should be real is.
    parts[2 * i] = Number.isInteger(quarters) ? Math.round(cos) : cos;
    parts[2 * i + 1] = Number.isInteger(quarters) ? Math.round(sin) : sin;
  }
  return parts;
}

function transformByDefinition(
  [source, table]: readonly HostTensor[],
  shape: Shape,
  { inverse }: FourierKind,
): HostTensor {
  const [outer, outputs, inner, width] = shape;
  const [, given, , givenWidth] = source.dims;
  const [numbers, roots, length] = [numbersOf(source), numbersOf(table), table.dims[0]];
  const result = new Float64Array(sizeOf(shape));
  for (let row = 0; row < outer * inner; row++) {
    const [before, after] = [Math.floor(row / inner), row % inner];
    for (let bin = 0; bin < outputs; bin++) {
      let [real, imag] = [0, 0];
      for (let i = 0; i < length; i++) {
        const at = ((before * given + (i < given ? i : length - i)) * inner + after) * givenWidth;
        const x = numbers[at];
        const y = givenWidth === 1 ? 0 : i < given ? numbers[at + 1] : -numbers[at + 1];
        const root = 2 * ((i * bin) % length);
        const sin = inverse ? -roots[root + 1] : roots[root + 1];
        real += x * roots[root] - y * sin;
        imag += x * sin + y * roots[root];
      }
      const at = ((before * outputs + bin) * inner + after) * width;
      result[at] = inverse ? real / length : real;
      if (width === 2) result[at + 1] = inverse ? imag / length : imag;
    }
  }
  return fromNumbers(source.dtype, shape, result);
}

type Pair = readonly [real: Vec, imag: Vec];

/** The transform of 2, 4 or an odd number of points. */
function butterfly(k: KernelBuilder, x: readonly Pair[]): Pair[] {
  const radix = x.length;
  const plusMinus = (a: Pair, b: Pair): Pair[] => [
    [k.add(a[0], b[0]), k.add(a[1], b[1])],
    [k.sub(a[0], b[0]), k.sub(a[1], b[1])],
  ];
  /** `a - ib` and `a + ib`. */
  const turned = (a: Pair, b: Pair): Pair[] => [
    [k.add(a[0], b[1]), k.sub(a[1], b[0])],
    [k.sub(a[0], b[1]), k.add(a[1], b[0])],
  ];
  if (radix === 2) return plusMinus(x[0], x[1]);
  if (radix === 4) {
    const [even, odd] = [plusMinus(x[0], x[2]), plusMinus(x[1], x[3])];
    const [[zero, two], [one, three]] = [plusMinus(even[0], odd[0]), turned(even[1], odd[1])];
    return [zero, one, two, three];
  }
  const folded = indicesUpTo((radix - 1) / 2).map((t) => plusMinus(x[t + 1], x[radix - 1 - t]));
  const weighed = (side: 0 | 1, weight: (angle: number) => number, bin: number, start?: Pair): Pair =>
    folded.reduce((sum: Pair | undefined, terms, t): Pair => {
      const factor = weight((2 * Math.PI * (((t + 1) * bin) % radix)) / radix);
      const part = (i: 0 | 1): Vec => (sum ? k.fma(terms[side][i], factor, sum[i]) : k.mul(terms[side][i], factor));
      return [part(0), part(1)];
    }, start) as Pair;
  const y = [weighed(0, Math.cos, 0, x[0])];
  for (let bin = 1; 2 * bin < radix; bin++)
    [y[bin], y[radix - bin]] = turned(weighed(0, Math.cos, bin, x[0]), weighed(1, Math.sin, bin));
  return y;
}

function emitTransforms(k: KernelBuilder, dtype: DType, { inverse, real }: FourierKind, radices: number[]): void {
  const [type, bytes] = [laneTypeOf(dtype), bytesOf(dtype)];
  const vectorBytes = k.lanes * bytes;
  const pointBytes = 2 * vectorBytes;
  const length = k.parameter("length");
  const allBytes = k.mul(length, pointBytes);
  const read = (at: Address): Pair => [k.load(type, at), k.load(type, { ...at, offset: vectorBytes })];
  const write = (at: Address, [a, b]: Pair): void => {
    k.store(at, a);
    k.store({ ...at, offset: vectorBytes }, b);
  };
  // The inverse is the forward transform with the parts exchanged before and after.
  const oriented = ([a, b]: Pair): Pair => (inverse ? [b, a] : [a, b]);

  /** `blockBytes` is the size of the transforms that are left, and `rootStep` the distance between their roots. */
  const pass = (radix: number, blockBytes: Int, rootStep: Int): void => {
    const span = k.int("div", blockBytes, radix);
    const legs = indicesUpTo(radix).map((leg) => (leg === 0 ? undefined : k.mul(span, leg)));
    const eachBlock = (first: Int, finish: (y: Pair, leg: number) => Pair): void =>
      k.range(first, allBytes, blockBytes, (offset) => {
        const base = k.add(k.scratch, offset);
        const points = legs.map((index) => read({ base, index }));
        for (const [leg, y] of butterfly(k, points).entries()) write({ base, index: legs[leg] }, finish(y, leg));
      });
    eachBlock(k.set(0), (y) => y);
    const [roots, root] = [k.buffer("source1"), k.set(rootStep)];
    k.range(pointBytes, span, pointBytes, (first) => {
      const twiddles = legs.slice(1).map((_, i) => {
        const index = k.mul(root, i + 1);
        const [cos, sin] = [0, bytes].map((offset) => k.load(type, { base: roots, index, offset }, "single"));
        return { cos, sin };
      });
      eachBlock(first, ([a, b], leg) => {
        if (leg === 0) return [a, b];
        const { cos, sin } = twiddles[leg - 1];
        return [k.sub(k.mul(a, cos), k.mul(b, sin)), k.fma(b, cos, k.mul(a, sin))];
      });
      k.advance(root, rootStep);
    });
    k.set(span, blockBytes);
    k.int("mul", rootStep, radix, rootStep);
  };

  k.eachUnit((unit) => {
    // The last vector of transforms overlaps the one before it, which only writes the same values twice.
    const vector = k.takeDigit(unit, k.parameter("vectors"));
    const first = k.min(k.mul(vector, k.parameter("perVector")), k.parameter("lastFirst"));
    const cursorOf = (name: string): PointCursor => {
      const [across, other, step, spacing] = ["across", "other", "step", "spacing"].map((stride) =>
        k.mul(k.parameter(`${name}.${stride}`), bytes),
      );
      return {
        at: k.add(k.buffer(name), k.add(k.mul(first, across), k.mul(unit, other))),
        step,
        spacing,
        layout: k.parameter("layout"),
      };
    };

    const index = k.set(0);
    readPoints(k, cursorOf("source0"), k.parameter("inputs"), dtype, real && !inverse ? 1 : 2, ([a, given]) => {
      const b = given ?? k.constant(type, 0);
      // The mirror image of the constant term lies just past the end, where nothing reads it.
      if (real && inverse) write({ base: k.scratch, index: k.sub(allBytes, index) }, oriented([a, negate(k, b)]));
      write({ base: k.scratch, index }, oriented([a, b]));
      k.advance(index, pointBytes);
    });

    const [blockBytes, rootStep] = [k.set(allBytes), k.set(2 * bytes)];
    for (const radix of radices) k.repeat(k.parameter(`passes${radix}`), () => pass(radix, blockBytes, rootStep));

    const [place, width] = [k.buffer("source2"), real && inverse ? 1 : 2];
    const scale = inverse ? loadConstant(k, "scale", dtype) : undefined;
    writePoints(k, cursorOf("result"), k.parameter("outputs"), dtype, width, () => {
      const parts = oriented(read({ base: k.scratch, index: k.mul(k.loadInt({ base: place }), pointBytes) }));
      k.advance(place, 4);
      return parts.slice(0, width).map((part) => (scale ? k.mul(part, scale) : part));
    });
  });
}

/** Gives how many transforms a vector holds, and how many vectors it takes. With too few, every lane does the same one. */
function fillVectors([count]: number[], lanes: number): number[] {
  const perVector = count >= lanes ? lanes : 1;
  return [perVector, Math.ceil(count / perVector), Number(perVector > 1)];
}

function launchOf(source: Value, result: Value, radices: readonly number[], lanes: number): CustomLaunch {
  const [outer, inputs, inner] = source.dims;
  const length = sizeOf(radices);
  // Lanes lie along the inner axis if it fills them, since its elements are side by side.
  const isInner = estimateOf(inner) >= Math.min(lanes, estimateOf(outer));
  const [across, others] = isInner ? [inner, outer] : [outer, inner];
  const [perVector, vectors, lanesDiffer] = derive(fillVectors, [across], lanes);
  const parameters: Record<string, Size> = { length, inputs, outputs: result.dims[1], vectors, perVector };
  Object.assign(parameters, constantParameters("scale", 1 / length, source.dtype));
  parameters.layout = inner === 1 ? ADJACENT_POINTS : isInner ? times(lanesDiffer, ADJACENT_LANES) : 0;
  parameters.lastFirst = minus(across, perVector);
  for (const radix of radices) parameters[`passes${radix}`] = radices.filter((other) => other === radix).length;
  for (const [name, { dims }] of Object.entries({ source0: source, result })) {
    const [width, step, row] = [3, 2, 1].map((axis) => sizeOf(dims.slice(axis)));
    parameters[`${name}.step`] = step;
    parameters[`${name}.across`] = isInner ? width : row;
    parameters[`${name}.other`] = isInner ? row : width;
    parameters[`${name}.spacing`] = times(lanesDiffer, parameters[`${name}.across`]);
  }
  const units = times(vectors, others);
  return {
    parameters,
    units,
    work: workOf(units, length * radices.reduce((sum, radix) => sum + 2 * radix, 4 * lanes)),
  };
}

/** `x` is real, with the parts of a complex number along its last axis. `radicesOf` must accept the length. */
export function shortTransform(x: Value, length: number, kind: FourierKind): Value {
  const { dtype, dims: shape } = x;
  const radices = radicesOf(length) as number[];
  const roots = rootsOfUnity(length, length, (i) => i);
  // Where each frequency is after the passes: its digits are reversed.
  const places = indicesUpTo(length).map((bin) => {
    let [rest, place] = [bin, 0];
    for (const radix of radices) [rest, place] = [Math.floor(rest / radix), place * radix + (rest % radix)];
    return place;
  });
  const distinct = [...new Set(radices)];
  return custom(
    {
      name: `${kind.inverse ? "inverse " : ""}${kind.real ? "real " : ""}FFT of ${dtype} by radices ${distinct}`,
      interpret: (sources, resultShape) => transformByDefinition(sources, resultShape, kind),
      emit: (k) => k.withLanes(lanesFor(k.target, [dtype]), () => emitTransforms(k, dtype, kind, distinct)),
      launch: ([source], result, target) => launchOf(source, result, radices, lanesFor(target, [dtype])),
    },
    [x, constant(fromNumbers(dtype, [length, 2], roots)), constant(fromNumbers("int32", [length], places))],
    dtype,
    [shape[0], kind.real && !kind.inverse ? binCount(length) : length, shape[2], kind.real && kind.inverse ? 1 : 2],
  );
}
