// Random programs that take any sizes along some axes. One is built for each set of sizes from the same random numbers,
// and no step looks at a size that varies, so all the instances are one function.

import fc from "fast-check";
import * as ops from "./operations.ts";
import { apply, axesOf, Builder, type Node, numbers, type Program, textOf } from "./programs.ts";
import { type Shape, sizeOf } from "./reference.ts";

/** On both sides of every width of a vector or a tile, and of the limits of running sums. */
const SIZES = [
  0, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65,
];
const LONG_SIZES = [127, 128, 129, 193, 256, 257, 385, 513, 600, 2048, 2050, 2500, 4097];
const FIXED_SIZES = [1, 2, 3, 4, 8, 12, 16, 17, 32];
const MAX_ELEMENTS = 30_000;
const INSTANCES = 14;

/** A value, and which of its axes vary. */
interface Sized {
  readonly node: Node;
  readonly varies: readonly boolean[];
}

/** Ends an instance whose sizes an op refuses, or the reference has no answer or no time for. */
class Unsuitable extends Error {}

function demand(condition: boolean): void {
  if (!condition) throw new Unsuitable();
}

const pick = <T>(items: readonly T[], order: readonly number[]): T[] => order.map((i) => items[i]);

/** A new operand. Only an input can vary. */
function operand(b: Builder, shape: Shape, varies: readonly boolean[], scale = 1): Node {
  demand(sizeOf(shape) <= 4 * MAX_ELEMENTS);
  const order = b.chance(3) ? b.shuffled(axesOf(shape)) : axesOf(shape);
  const from = axesOf(shape).map((axis) => shape[order.indexOf(axis)]);
  const kind = b.oneOf(["input", "weight", "constant"] as const);
  return b.call(ops.transpose(from, order), b.leaf(from, scale, varies.includes(true) ? "input" : kind));
}

function transposed(b: Builder, { node, varies }: Sized, order: number[]): Sized {
  return { node: b.call(ops.transpose(node.shape, order), node), varies: pick(varies, order) };
}

function merged(b: Builder, { node, varies }: Sized, axis: number, count: number, factor = 1): Sized {
  const flags = [varies.slice(axis, axis + count).includes(true), ...(factor > 1 ? [false] : [])];
  return {
    node: b.call(ops.regroup(node.shape, axis, count, factor), node),
    varies: varies.toSpliced(axis, count, ...flags),
  };
}

/** With four axes, of which the last is fixed. */
function asImages(b: Builder, given: Sized): Sized {
  let x = given;
  if (!x.varies.includes(false)) x = merged(b, x, x.varies.length, 0);
  const channels = x.varies.lastIndexOf(false);
  x = transposed(b, x, [...axesOf(x.node.shape).toSpliced(channels, 1), channels]);
  while (x.varies.length > 4) x = merged(b, x, 0, 2);
  while (x.varies.length < 4) x = merged(b, x, 0, 0);
  return x;
}

function windowOver(b: Builder, { node: { shape } }: Sized, dilates: boolean): ops.Window {
  const taps = b.chance(2) ? [3, 3] : [0, 0].map(() => b.oneOf([1, 2, 3, 5]));
  const stride = b.oneOf([1, 1, 2, 2, 3]);
  const [dilation, padding] = [
    b.chance(4) && dilates && stride === 1 ? 2 : 1,
    b.oneOf(["SAME", "SAME", "VALID"] as const),
  ];
  demand(taps.every((count, i) => shape[1 + i] > (padding === "VALID" ? (count - 1) * dilation : 0)));
  return { taps, stride, dilation, padding };
}

const steps: Record<string, (b: Builder, x: Sized) => Sized> = {
  transpose: (b, x) => transposed(b, x, b.shuffled(axesOf(x.node.shape))),
  regroup(b, x) {
    const axis = b.below(x.varies.length);
    const count = Math.min(1 + b.below(3), x.varies.length - axis);
    const fixed = sizeOf(x.node.shape.slice(axis, axis + count).filter((_, i) => !x.varies[axis + i]));
    return merged(
      b,
      x,
      axis,
      count,
      b.oneOf(
        [1, 1, 2, 4, 8].filter((factor) => fixed % factor === 0 && (factor === 1 || x.varies.length - count < 3)),
      ),
    );
  },
  move(b, { node, varies }) {
    const [{ shape }, axis] = [node, b.below(varies.length)];
    const start = b.below(varies[axis] ? 3 : Math.min(3, shape[axis]));
    const operation = b.oneOf([
      ops.reverse(shape, axis),
      ops.sliceFrom(shape, axis, start, 1 + b.below(3)),
      ops.pad(shape, axis, b.below(2), b.below(3)),
      ops.tile(shape, axis, 2),
    ]);
    return { node: b.call(operation, node), varies };
  },
  concat(b, { node, varies }) {
    const [{ shape }, axis, isOwnSize] = [node, b.below(varies.length), b.chance(2)];
    const other = operand(b, isOwnSize ? shape : shape.with(axis, 1), isOwnSize ? varies : varies.with(axis, false));
    return {
      node: b.call(ops.concat(shape.with(axis, shape[axis] + other.shape[axis]), axis), ...b.shuffled([node, other])),
      varies,
    };
  },
  gather(b, { node, varies }) {
    const axis = b.below(varies.length);
    demand(node.shape[axis] > 0);
    const indices = [0, 0, 0].map((_, i) => (varies[axis] ? 0 : (i * 7) % node.shape[axis]));
    return { node: b.call(ops.gather(node.shape, axis, indices), node), varies: varies.with(axis, false) };
  },
  unary(b, { node, varies }) {
    const name = b.oneOf(Object.keys(ops.unary));
    return { node: apply(b, ops.unary, name, name === "softmax" ? apply(b, ops.unary, "sin", node) : node), varies };
  },
  binary(b, { node, varies }) {
    const isKept = varies.map(() => !b.chance(3));
    const other = operand(
      b,
      node.shape.map((size, i) => (isKept[i] ? size : 1)),
      varies.map((flag, i) => flag && isKept[i]),
    );
    return { node: apply(b, ops.binary, b.oneOf(Object.keys(ops.binary)), node, other), varies };
  },
  reduce(b, { node, varies }) {
    const [axes, kind] = [
      b.shuffled(axesOf(node.shape)).slice(0, 1 + b.below(3)),
      b.oneOf(["sum", "mean", "max"] as const),
    ];
    demand(kind === "sum" || sizeOf(node.shape) > 0);
    const reduced = b.call(ops.reduce(kind, node.shape, axes), node);
    if (b.chance(2)) return { node: apply(b, ops.binary, "subtractFrom", node, reduced), varies };
    return { node: reduced, varies: varies.map((flag, axis) => flag && !axes.includes(axis)) };
  },
  /** The new axis has a fixed size, or that of one of the value's axes, as in attention. */
  einsum(b, given) {
    const { node, varies } = given.varies.length > 4 ? merged(b, given, 0, 2) : given;
    const own = [..."abcd"].slice(0, varies.length);
    const like = b.below(2 * varies.length);
    const sizes = [...node.shape, node.shape[like] ?? b.oneOf([...FIXED_SIZES, 48, 300])];
    const of = <T>(items: readonly T[], labels: string[]) =>
      labels.map((label) => items[label === "z" ? own.length : own.indexOf(label)]);
    const flags = [...varies, varies[like] ?? false];
    const shared = b.shuffled(own).slice(0, b.oneOf([1, 1, 2, 3]));
    const summed = shared.filter((_, i) => i === 0 || b.chance(2));
    const [other, output] = [
      b.shuffled([...shared, "z"]),
      b.shuffled([...own.filter((label) => !summed.includes(label)), "z"]),
    ];
    demand(sizeOf(sizes) <= 40 * MAX_ELEMENTS);
    const factor = operand(b, of(sizes, other), of(flags, other), 0.3);
    const sides = b.shuffled([[own, node] as const, [other, factor] as const]);
    const equation = `${sides.map(([labels]) => labels.join(""))}->${output.join("")}`;
    return {
      node: b.call(ops.einsum(equation, of(sizes, output)), sides[0][1], sides[1][1]),
      varies: of(flags, output),
    };
  },
  convolve(b, given) {
    const x = asImages(b, given);
    const [window, channels] = [windowOver(b, x, true), x.node.shape[3]];
    const groups = b.oneOf([1, 1, channels]);
    const filters = groups * (groups > 1 ? 1 + b.below(2) : b.oneOf([1, 3, 8, 17, 32]));
    const shape = [...window.taps, channels / groups, filters];
    demand((sizeOf(x.node.shape) / channels) * sizeOf(shape) <= 100 * MAX_ELEMENTS);
    const filter = operand(b, shape, [], Math.sqrt((3 * filters) / sizeOf(shape)));
    return { node: b.call(ops.convolve(x.node.shape, window, filters, groups), x.node, filter), varies: x.varies };
  },
  pool(b, given) {
    const x = asImages(b, given);
    return { node: b.call(ops.averagePool(x.node.shape, windowOver(b, x, false)), x.node), varies: x.varies };
  },
};

function build(
  start: number[],
  chosen: [string, number[]][],
  sizes: number[],
  hasGradients: boolean,
): Program | undefined {
  const b = new Builder();
  b.use(start);
  const varies = b.shuffled([true, ...Array.from({ length: b.below(4) }, () => b.chance(2))]);
  const dtype = b.chance(5) ? "float64" : "float32";
  const choices = varies.filter(Boolean).length === 1 ? [...SIZES, ...LONG_SIZES] : SIZES;
  const shape = varies.map((flag, axis) => (flag ? choices[sizes[axis] % choices.length] : b.oneOf(FIXED_SIZES)));
  try {
    let x: Sized = { node: operand(b, shape, varies), varies };
    for (const [name, own] of chosen) {
      demand(sizeOf(x.node.shape) <= MAX_ELEMENTS);
      b.use(own);
      x = steps[name](b, x);
    }
    demand(sizeOf(x.node.shape) <= 2 * MAX_ELEMENTS);
    return { nodes: b.nodes, hasGradients, hasUnknownSizes: false, dtype };
  } catch (error) {
    if (error instanceof Unsuitable) return undefined;
    throw error;
  }
}

const names = [...Object.keys(steps), "einsum", "einsum", "regroup"];

/** The instances of one program. */
export const sizedPrograms: fc.Arbitrary<Program[]> = fc
  .noBias(
    fc.tuple(
      numbers,
      fc.array(fc.tuple(fc.constantFrom(...names), numbers), { minLength: 1, maxLength: 5 }),
      fc.array(fc.array(fc.nat(5039), { minLength: 4, maxLength: 4 }), { minLength: INSTANCES, maxLength: INSTANCES }),
      fc.boolean(),
    ),
  )
  .map(([start, chosen, allSizes, hasGradients]) => {
    const instances = allSizes.flatMap((sizes) => build(start, chosen, sizes, hasGradients) ?? []);
    const text = () => `${textOf(instances[0])}\nat ${instances.map(({ nodes }) => `[${nodes[0].shape}]`).join(" ")}`;
    return Object.assign(instances, { [fc.toStringMethod]: text });
  })
  .filter(({ length }) => length > 4);
