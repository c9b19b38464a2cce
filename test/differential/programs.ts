// Random programs. One is a list of steps, and each step fits itself to the value before it, so that shrinking may drop
// any step or lower any of its numbers.

import fc from "fast-check";
import * as ops from "./operations.ts";
import { type Shape, sizeOf } from "./reference.ts";

/** A `state` is a variable that the program updates, and a `weight` is one that it only reads. */
export interface Leaf {
  readonly kind: "input" | "weight" | "constant" | "state";
  readonly shape: Shape;
  /** Its values lie within this distance of zero. */
  readonly scale: number;
}

export interface Call {
  readonly operation: ops.Operation;
  readonly inputs: readonly Node[];
  readonly shape: Shape;
}

export type Node = Leaf | Call;

/** At and around the widths of vectors and tiles on every back end, with small sizes the likeliest. */
const SIZES = [1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 8, 9, 11, 12, 13, 15, 16, 16, 16, 17, 23, 24, 25, 31, 32, 32, 33];
/** Likewise for the blocks of products and reductions. */
const LARGE_SIZES = [
  47, 48, 49, 63, 64, 65, 96, 127, 128, 129, 160, 192, 193, 256, 257, 384, 385, 512, 513, 2048, 2050,
];
const MAX_ELEMENTS = 20_000;
const MAX_PRODUCTS = 1_500_000;

export const axesOf = (shape: Shape): number[] => [...shape.keys()];
const divisorsOf = (size: number): number[] => Array.from({ length: size }, (_, i) => i + 1).filter((i) => !(size % i));

export class Builder {
  /** Each comes after its inputs. */
  readonly nodes: Node[] = [];
  #numbers: readonly number[] = [];
  #next = 0;

  use(numbers: readonly number[]): void {
    [this.#numbers, this.#next] = [numbers, 0];
  }

  below(count: number): number {
    return (this.#numbers[this.#next++] ?? 0) % count;
  }
  chance(oneIn: number): boolean {
    return this.below(oneIn) === oneIn - 1;
  }
  oneOf<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }
  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.map(() => left.splice(this.below(left.length), 1)[0]);
  }
  size(limit: number): number {
    return this.oneOf((this.chance(5) ? [1, ...LARGE_SIZES] : SIZES).filter((size) => size <= Math.max(1, limit)));
  }

  /** A shape of this rank and size. */
  factors(size: number, rank: number): number[] {
    if (rank === 1) return [size];
    const divisors = divisorsOf(size);
    const usual = SIZES.filter((divisor) => size % divisor === 0);
    const first = this.oneOf(this.chance(4) ? divisors : usual);
    return this.factors(size / first, rank - 1).toSpliced(this.below(rank), 0, first);
  }

  leaf(shape: Shape, scale = 1, kind = this.oneOf<Leaf["kind"]>(["input", "input", "weight", "constant"])): Node {
    this.nodes.push({ kind, shape, scale });
    return this.nodes.at(-1)!;
  }

  call(operation: ops.Operation, ...inputs: Node[]): Node {
    this.nodes.push({ operation, inputs, shape: operation.shape });
    return this.nodes.at(-1)!;
  }

  withRank(x: Node, rank: number): Node {
    return x.shape.length === rank ? x : this.call(ops.reshape(this.factors(sizeOf(x.shape), rank)), x);
  }

  /** New values of this shape, often behind views, since the layout of an operand decides how a kernel reads it. */
  operand(shape: Shape, scale = 1, views = this.below(4)): Node {
    if (views === 0) return this.leaf(shape, scale);
    const source = (from: Shape) => this.operand(from, scale, views - 1);
    const transposed = (to: Shape): Node => {
      const perm = this.shuffled(axesOf(to));
      const from = axesOf(to).map((axis) => to[perm.indexOf(axis)]);
      return this.call(ops.transpose(from, perm), source(from));
    };
    const axis = this.below(shape.length);
    const ways = [
      () => transposed(shape),
      () => this.call(ops.reshape(shape), transposed(this.factors(sizeOf(shape), 2 + this.below(3)))),
      () => this.call(ops.reshape(shape), transposed(shape.toSpliced(axis, 1, ...this.factors(shape[axis], 2)))),
      () => this.call(ops.reverse(shape, axis), source(shape)),
      () => this.call(ops.broadcast(shape), source(shape.with(axis, 1))),
      () => {
        const [start, step] = [this.below(3), 1 + this.below(2)];
        const from = shape.with(axis, start + step * shape[axis] + this.below(2));
        return this.call(ops.slice(from, axis, start, shape[axis], step), source(from));
      },
    ];
    return this.oneOf(ways)();
  }

  /** Weights that keep a sum of `depth` products at about the size of one term. */
  weights(shape: Shape, depth: number): Node {
    return this.operand(shape, Math.sqrt(3 / depth));
  }

  /** A size for a new axis of a product, which uses each element of `x` once for each of its positions. */
  freeSize(x: Node, depth: number): number {
    const size = sizeOf(x.shape);
    return this.size(Math.min(MAX_PRODUCTS / size, (MAX_ELEMENTS * depth) / size, (4 * MAX_ELEMENTS) / depth));
  }

  window([, height, width]: Shape, dilates: boolean): ops.Window {
    const taps = this.chance(2) ? [3, 3] : [height, width].map(() => this.oneOf([1, 2, 3, 5]));
    const stride = this.oneOf([1, 1, 2, 3]);
    const dilation = dilates && stride === 1 && this.chance(4) ? 2 : 1;
    const fits = [height, width].every((size, axis) => size > (taps[axis] - 1) * dilation);
    return { taps, stride, dilation, padding: fits && this.chance(2) ? "VALID" : "SAME" };
  }
}

const isSmall = ({ shape }: Node, times: number): boolean => times * sizeOf(shape) <= MAX_ELEMENTS;

const steps: Record<string, (b: Builder, x: Node) => Node> = {
  reshape: (b, x) => b.call(ops.reshape(b.factors(sizeOf(x.shape), 1 + b.below(4))), x),
  transpose: (b, x) => b.call(ops.transpose(x.shape, b.shuffled(axesOf(x.shape))), x),
  regroup: (b, x) => steps.reshape(b, steps.transpose(b, steps.reshape(b, x))),
  reverse: (b, x) => b.call(ops.reverse(x.shape, b.below(x.shape.length)), x),
  slice(b, x) {
    const [axis, step] = [b.below(x.shape.length), 1 + b.below(2)];
    const start = b.below(Math.min(3, x.shape[axis]));
    const most = Math.ceil((x.shape[axis] - start) / step);
    return b.call(ops.slice(x.shape, axis, start, b.chance(2) ? b.size(most) : most, step), x);
  },
  grow(b, x) {
    if (!isSmall(x, 4)) return x;
    const [{ shape }, axis] = [x, b.below(x.shape.length)];
    const added = b.size(2 * shape[axis]);
    const joined = ops.concat(shape.with(axis, shape[axis] + added), axis);
    const indices = () => Array.from({ length: added }, (_, i) => (i * 7 + b.below(3)) % shape[axis]);
    return b.oneOf([
      () => b.call(ops.pad(shape, axis, b.below(2), b.below(3)), x),
      () => b.call(ops.tile(shape, axis, 2 + b.below(2)), x),
      () => b.call(ops.gather(shape, axis, indices()), x),
      () => b.call(joined, ...b.shuffled([x, b.operand(shape.with(axis, added))])),
    ])();
  },
  unary(b, x) {
    const [text, definition] = b.oneOf(Object.entries(ops.unary));
    // The reference's softmax would overflow on large values.
    return b.call({ text, shape: x.shape, ...definition }, text === "softmax" ? apply(b, ops.unary, "sin", x) : x);
  },
  binary(b, x) {
    const shape = x.shape.map((size) => (b.chance(3) ? 1 : size)).slice(b.below(x.shape.length));
    return apply(b, ops.binary, b.oneOf(Object.keys(ops.binary)), x, b.operand(shape));
  },
  inFloat64: (b, x) => b.call(ops.inFloat64(x.shape, b.oneOf(["tanh", "sin", "relu", "scale"])), x),
  integers(b, x) {
    const chain = [0, 1, 2].map((): [string, number] => [b.oneOf(Object.keys(ops.onIntegers)), 1 + b.below(127)]);
    const source = b.leaf(x.shape.slice(b.below(x.shape.length)));
    return b.call(ops.scaleByIntegers(x.shape, b.oneOf(ops.INTEGER_DTYPES), chain), x, source);
  },
  halves: (b, x) =>
    b.call(
      ops.scaleByHalves(x.shape, b.oneOf(["float16", "bfloat16"] as const)),
      x,
      b.leaf(x.shape.slice(b.below(x.shape.length))),
    ),
  complex(b, x) {
    const product = b.oneOf([
      steps.matmul,
      steps.einsum,
      () => apply(b, ops.binary, "multiply", x, b.operand(x.shape)),
    ]);
    const { operation, inputs } = product(b, x) as Call;
    const imaginary = inputs.map(({ shape }) => b.weights(shape, Math.max(...shape)));
    return b.call(ops.inComplex(operation), ...inputs, ...imaginary);
  },
  /** Two gathers from one table, which the compiler fuses with the arithmetic on their rows. */
  blend(b, x) {
    const [axis, count] = [b.below(x.shape.length), b.size(MAX_ELEMENTS / sizeOf(x.shape))];
    const [first, second] = [b.below(97), b.below(97)].map((step) => {
      const indices = Array.from({ length: count }, (_, i) => ((i + 1) * step) % x.shape[axis]);
      return b.call(ops.gather(x.shape, axis, indices), x);
    });
    const weights = b.operand(first.shape.map((size, i) => (i > axis || b.chance(2) ? 1 : size)));
    return apply(b, ops.binary, "add", apply(b, ops.binary, "multiply", first, weights), second);
  },
  cumsum(b, x) {
    const axis = b.below(x.shape.length);
    return x.shape[axis] > 65 ? x : b.call(ops.cumsum(x.shape, axis, b.chance(2)), x);
  },
  /** Gives an earlier value a second reader. */
  skip(b, x) {
    const earlier = b.oneOf(
      b.nodes.filter((node) => sizeOf(node.shape) === sizeOf(x.shape) && !("kind" in node && node.kind === "state")),
    );
    return apply(b, ops.binary, b.oneOf(Object.keys(ops.binary)), x, b.call(ops.reshape(x.shape), earlier));
  },
  reduce(b, x) {
    const axes = b.shuffled(axesOf(x.shape)).slice(0, 1 + b.below(2));
    const reduced = b.call(ops.reduce(b.oneOf(["sum", "mean", "max"] as const), x.shape, axes), x);
    return b.chance(2) ? apply(b, ops.binary, "subtractFrom", x, reduced) : reduced;
  },
  matmul(b, given) {
    const x = b.withRank(given, Math.max(2, given.shape.length));
    const [isRight, flipsOwn, flipsOther] = [b.chance(2), b.chance(3), b.chance(3)];
    const batch = x.shape.slice(0, -2);
    const [kept, depth] = isRight === flipsOwn ? x.shape.slice(-2) : x.shape.slice(-2).toReversed();
    const free = b.freeSize(x, depth);
    const matrix = isRight === flipsOther ? [depth, free] : [free, depth];
    const hasBatch = b.chance(2) && sizeOf([...batch, ...matrix]) <= 4 * MAX_ELEMENTS;
    const other = b.weights(hasBatch ? [...batch, ...matrix] : matrix, depth);
    return isRight
      ? b.call(ops.matmul([...batch, free, kept], flipsOther, flipsOwn), other, x)
      : b.call(ops.matmul([...batch, kept, free], flipsOwn, flipsOther), x, other);
  },
  einsum(b, x) {
    const own = [..."abcd"].slice(0, x.shape.length);
    const sizes = Object.fromEntries(own.map((label, axis) => [label, x.shape[axis]]));
    const shapeOf = (labels: string[]) => labels.map((label) => sizes[label]);
    const shared = b.shuffled(own).slice(0, b.oneOf([1, 1, 2, 3]));
    const summed = shared.filter((_, i) => i === 0 || b.chance(2));
    const depth = sizeOf(shapeOf(summed));
    sizes.z = Math.min(b.freeSize(x, depth), Math.floor((4 * MAX_ELEMENTS) / sizeOf(shapeOf(shared))) || 1);
    const other = b.shuffled([...shared, "z"]);
    const output = b.shuffled([...own.filter((label) => !summed.includes(label)), "z"]);
    const sides = b.shuffled([[own, x] as const, [other, b.weights(shapeOf(other), depth)] as const]);
    const equation = `${sides.map(([labels]) => labels.join(""))}->${output.join("")}`;
    return b.call(ops.einsum(equation, shapeOf(output)), sides[0][1], sides[1][1]);
  },
  convolve(b, given) {
    const x = b.withRank(given, 4);
    const [window, channels] = [b.window(x.shape, true), x.shape[3]];
    const groups = b.oneOf([1, 1, channels, channels % 2 === 0 ? 2 : 1]);
    const [taps, reads] = [sizeOf(window.taps), channels / groups];
    const limit = Math.min(MAX_PRODUCTS / taps, MAX_ELEMENTS * reads) / sizeOf(x.shape);
    const filters = groups * b.size(Math.min(limit, (4 * MAX_ELEMENTS) / taps / channels));
    const filter = b.weights([...window.taps, reads, filters], taps * reads);
    return b.call(ops.convolve(x.shape, window, filters, groups), x, filter);
  },
  /** Only many channels make a 3x3 convolution use Winograd's method, so this starts from new values now and then. */
  wideConvolve(b, x) {
    if (!b.chance(24)) return steps.convolve(b, x);
    const [channels, filters] = [0, 0].map(() => b.oneOf([64, 65, 79, 96, 97]));
    const shape = [1 + b.below(2), 22 + b.below(5), 22 + b.below(5), channels];
    const window = { taps: [3, 3], stride: 1, dilation: 1, padding: b.oneOf(["SAME", "VALID"] as const) };
    const [image, filter] = [b.operand(shape), b.weights([3, 3, channels, filters], 9 * channels)];
    return b.call(ops.convolve(shape, window, filters, 1), image, filter);
  },
  pool(b, given) {
    const x = b.withRank(given, 4);
    return b.call(ops.averagePool(x.shape, b.window(x.shape, false)), x);
  },
  loop(b, given) {
    const x = b.withRank(given, 2);
    const width = x.shape[1];
    if (width > 130) return x;
    const iterations = b.oneOf([0, 1, 2, 3, 9].filter((count) => count * width * sizeOf(x.shape) <= MAX_PRODUCTS));
    return b.call(ops.iterate(x.shape, iterations), x, b.weights([width, width], 2 * width), b.operand([width]));
  },
  scan(b, given) {
    const x = b.withRank(given, 3);
    const [count, batch, features] = x.shape;
    if (count > 17) return x;
    const units = b.size(Math.min(65, MAX_ELEMENTS / count / batch, MAX_PRODUCTS / sizeOf(x.shape)));
    const [kernel, recurrent] = [b.weights([features, units], features), b.weights([units, units], 2 * units)];
    return b.call(ops.recur([count, batch, units], b.chance(2)), x, kernel, recurrent);
  },
  branch: (b, x) => b.call(ops.branch(x.shape), x, b.operand(x.shape), b.leaf([1])),
  update: (b, x) => b.call(ops.update(x.shape, b.chance(2)), x, b.leaf(x.shape, 1, "state")),
};

export function apply(b: Builder, table: typeof ops.unary, text: string, ...inputs: Node[]): Node {
  return b.call({ text, shape: inputs[0].shape, ...table[text] }, ...inputs);
}

export interface Program {
  /** The last one is the result. */
  readonly nodes: readonly Node[];
  readonly dtype: "float32" | "float64";
  readonly hasGradients: boolean;
  /** Whether the compiled function is traced without knowing the first size of its inputs. */
  readonly hasUnknownSizes: boolean;
}

export function textOf({ nodes, ...settings }: Program): string {
  const lines = nodes.map((node) =>
    "kind" in node ? node.kind : `${node.operation.text} of ${node.inputs.map((input) => `v${nodes.indexOf(input)}`)}`,
  );
  return [JSON.stringify(settings), ...lines.map((line, i) => `v${i} [${nodes[i].shape}] = ${line}`)].join("\n");
}

function build(start: number[], chosen: [string, number[]][], settings: Omit<Program, "nodes">): Program {
  const b = new Builder();
  b.use(start);
  const shape: number[] = [];
  for (let rank = 1 + b.below(4); rank > 0; rank--) shape.push(b.size(MAX_ELEMENTS / 2 / sizeOf(shape)));
  let x = b.operand(shape);
  for (const [name, numbers] of chosen) {
    b.use(numbers);
    x = steps[name](b, x);
  }
  const program = { nodes: b.nodes.slice(0, b.nodes.indexOf(x) + 1), ...settings };
  return Object.assign(program, { [fc.toStringMethod]: () => textOf(program) });
}

export const numbers = fc.array(fc.nat(5039), { minLength: 48, maxLength: 48 });
const names = [...Object.keys(steps), "matmul", "matmul", "einsum", "regroup"];

export const programs: fc.Arbitrary<Program> = fc.noBias(
  fc
    .tuple(
      numbers,
      fc.array(fc.tuple(fc.constantFrom(...names), numbers), { minLength: 1, maxLength: 6 }),
      fc.record({
        dtype: fc.nat(3).map((n) => (n === 3 ? "float64" : "float32")),
        hasGradients: fc.boolean(),
        hasUnknownSizes: fc.nat(3).map((n) => n === 3),
      }),
    )
    .map((parts) => build(...parts)),
);
