// Multiplies small squares of elements by a fixed matrix from both sides, `M X Mᵀ`, as Winograd's convolution needs.
// The source and the result are `[side, side, ...places, channels]`, with dense channels. A unit of work is one place.

import { indicesUpTo, roundUp } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { Int, Vec } from "../ir/instructions.ts";
import type { Matrix } from "../primitives.ts";
import { repairTile, trackPeak } from "./repair.ts";
import { denseSpacing, loadAt, type OperandCursor, startOf, storeAt, strideOf, sweep } from "./sweep.ts";

export interface TransformSpec {
  readonly template: "transform";
  readonly matrix: Matrix;
  readonly placeRank: number;
  /** Whether it is a convolution's last transform, whose places are `[images, rows, columns]` of tiles. */
  readonly repairs: boolean;
}

const FLOAT = { dtype: "float32", along: "dense" } as const;

function combine(k: KernelBuilder, weights: readonly number[], terms: readonly Vec[]): Vec {
  const used = indicesUpTo(terms.length).filter((i) => weights[i] !== 0);
  const first = used.find((i) => weights[i] === 1) ?? used[0];
  let sum = weights[first] === 1 ? terms[first] : k.mul(terms[first], weights[first]);
  for (const i of used.filter((other) => other !== first))
    sum =
      Math.abs(weights[i]) === 1
        ? k.binary(weights[i] > 0 ? "add" : "sub", sum, terms[i])
        : k.fma(terms[i], weights[i], sum);
  return sum;
}

export function emitTransform(k: KernelBuilder, { matrix, placeRank, repairs }: TransformSpec): void {
  const [outputs, inputs] = [matrix.length, matrix[0].length];
  const stride = (operand: string, axis: number): Int => strideOf(k, `${operand}.stride${axis}`, FLOAT);
  const cursor = (at: Int): OperandCursor => ({ spec: FLOAT, at, step: 4 });
  const cursorsFrom = (start: Int, step: Int, count: number): OperandCursor[] =>
    indicesUpTo(count).map((i) => cursor(k.add(start, k.mul(step, i))));
  // The half-transformed squares of this many channels fill about a quarter of the first cache.
  const blockChannels = roundUp(k.target.caches.level1 / 512, k.target.lanes);
  const rowBytes = 4 * blockChannels * inputs;

  k.eachUnit((unit) => {
    const place: Int[] = [];
    for (let axis = placeRank - 1; axis >= 0; axis--)
      place[axis] = axis === 0 ? unit : k.takeDigit(unit, k.parameter(`size${axis + 2}`));
    const squareOf = (name: string): Int =>
      place.reduce((at, digit, axis) => k.add(at, k.mul(digit, stride(name, axis + 2))), startOf(k, name, FLOAT));
    const [source, result] = [squareOf("source"), squareOf("result")];
    const peak = repairs ? k.copy(k.constant("i32", 0)) : undefined;
    const channels = k.parameter("channels");
    k.range(0, channels, blockChannels, (first) => {
      const count = k.min(k.sub(channels, first), blockChannels);

      // Scratch memory takes `M X`, as `[outputs, inputs, channels of a block]`.
      const [column, half] = [k.add(source, k.mul(first, 4)), k.set(k.scratch)];
      k.repeat(inputs, () => {
        sweep(
          k,
          count,
          [cursor(half), ...cursorsFrom(column, stride("source", 0), inputs)],
          1,
          ([to, ...from], [lanes]) => {
            const terms = from.map((read) => loadAt(k, read, lanes));
            if (peak) for (const term of terms) trackPeak(k, peak, term);
            for (const [i, weights] of matrix.entries())
              k.store({ base: to.at, offset: i * rowBytes }, combine(k, weights, terms), denseSpacing(lanes));
          },
        );
        k.advance(column, stride("source", 1));
        k.advance(half, 4 * blockChannels);
      });

      const [halfRow, row] = [k.set(k.scratch), k.add(result, k.mul(first, 4))];
      k.repeat(outputs, () => {
        sweep(
          k,
          count,
          [cursor(halfRow), ...cursorsFrom(row, stride("result", 1), outputs)],
          1,
          ([from, ...to], [lanes]) => {
            const terms = indicesUpTo(inputs).map((j) =>
              k.load("f32", { base: from.at, offset: 4 * blockChannels * j }, denseSpacing(lanes)),
            );
            for (const [j, weights] of matrix.entries()) storeAt(k, to[j], lanes, combine(k, weights, terms));
          },
        );
        k.advance(halfRow, rowBytes);
        k.advance(row, stride("result", 0));
      });
    });
    if (!peak) return;
    const [rows, columns] = [0, 1].map((axis) =>
      k.min(k.sub(k.parameter(`extent${axis}`), k.mul(place[axis + 1], outputs)), outputs),
    );
    repairTile(k, { peak, result, image: squareOf("image"), filter: startOf(k, "filter", FLOAT), rows, columns });
  });
}
