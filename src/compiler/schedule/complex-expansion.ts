// Rewrites the complex primitives of a program into real ones, so that no template has to know of complex numbers.

import { type DType, dtypes, isComplex, realPartOf } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { type Dims, indicesUpTo } from "../../core/shape.ts";
import { times } from "../../core/size.ts";
import { concat, contract } from "../builders.ts";
import { COMPLEX_FUNCTIONS, type ComplexParts, mapParts, multiplyParts, selectParts } from "../complex.ts";
import { type MapOp, type Program, topologicalOrder } from "../primitives.ts";
import { constant, make, uniformConstant, Value, zeros } from "../value.ts";
import type { View } from "../view.ts";

/** A complex value in both its forms. The one that nothing reads is never scheduled. */
interface Expanded {
  readonly parts: ComplexParts;
  /** Its memory, as uint64 with one more axis for the words of an element. Moves work on this. */
  readonly words: Value;
  /** Whether the words are made from the parts, and not the other way round. */
  readonly isComputed: boolean;
}

const wordsIn = (dtype: DType): number => dtypes[dtype].bytes / 8;
const reinterpret = (x: Value, dtype: DType, dims: Dims): Value => make({ kind: "reinterpret" }, [x], dtype, dims);
const wordsOf = (x: Value, { dtype, dims }: Value): Value => reinterpret(x, "uint64", [...dims, wordsIn(dtype)]);

// A complex64 is loaded and stored as one word, and split by shifts. Vectors then stay dense.

function fromWords(words: Value): Expanded {
  const axis = words.rank - 1;
  const first = words.pick(axis, 0);
  const parts =
    words.dims[axis] === 1
      ? mapParts({ real: first, imag: first.combine("shr", 32) }, (part) => part.cast("uint32").bitcast("float32"))
      : mapParts({ real: first, imag: words.pick(axis, 1) }, (part) => part.bitcast("float64"));
  return { parts, words, isComputed: false };
}

function fromParts(parts: ComplexParts): Expanded {
  const { rank, dtype } = parts.real;
  const isNarrow = dtype === "float32";
  const { real, imag } = mapParts(parts, (part) =>
    (isNarrow ? part.bitcast("uint32").cast("uint64") : part.bitcast("uint64")).expandDims(rank),
  );
  return { parts, words: isNarrow ? real.or(imag.combine("shl", 32)) : concat([real, imag], rank), isComputed: true };
}

const inWords = ({ shape, strides, offset }: View, count: number): View => ({
  shape: [...shape, count],
  strides: [...strides.map((stride) => times(stride, count)), 1],
  offset: times(offset, count),
});

/** Whether there is an expansion of a primitive that takes or gives complex numbers. */
export function canExpand({ primitive }: Value): boolean {
  if (primitive.kind === "map")
    return primitive.op in COMPLEX_FUNCTIONS || ["eq", "ne", "select", "cast"].includes(primitive.op);
  if (primitive.kind === "reduce") return primitive.op === "add";
  if (primitive.kind === "scatter") return primitive.op === "add" || primitive.op === "replace";
  return primitive.kind !== "script" && primitive.kind !== "custom";
}

export const involvesComplex = (value: Value): boolean =>
  isComplex(value.dtype) || value.sources.some(({ dtype }) => isComplex(dtype));

class Expander {
  readonly #rewritten = new Map<Value, Value | Expanded>();

  #real(value: Value): Value {
    return this.#rewritten.get(value) as Value;
  }
  #complex(value: Value): Expanded {
    return this.#rewritten.get(value) as Expanded;
  }
  #memory(value: Value): Value {
    return isComplex(value.dtype) ? this.#complex(value).words : this.#real(value);
  }

  /** What takes the place of a value that has been visited. It has the same dtype. */
  result(value: Value): Value {
    return isComplex(value.dtype) ? reinterpret(this.#memory(value), value.dtype, value.dims) : this.#real(value);
  }

  visit(value: Value): void {
    this.#rewritten.set(value, isComplex(value.dtype) ? this.#expand(value) : this.#rebuild(value));
  }

  #rebuild(value: Value): Value {
    const { primitive, sources, dtype, dims } = value;
    if (primitive.kind === "map" && isComplex(sources[0].dtype)) {
      const [a, b] = sources.map((source) => this.#complex(source).parts);
      if (primitive.op === "cast") return a.real.cast(dtype);
      return primitive.op === "eq" ? a.real.eq(b.real).and(a.imag.eq(b.imag)) : a.real.ne(b.real).or(a.imag.ne(b.imag));
    }
    const rebuilt = sources.map((source) => this.result(source));
    return rebuilt.every((source, i) => source === sources[i]) ? value : new Value(primitive, rebuilt, dtype, dims);
  }

  #map(op: MapOp, { sources, dtype, dims }: Value): ComplexParts {
    const partsOf = (i: number): ComplexParts => this.#complex(sources[i]).parts;
    if (op === "select") return selectParts(this.#real(sources[0]), partsOf(1), partsOf(2));
    if (op !== "cast") return COMPLEX_FUNCTIONS[op]?.(partsOf(0), partsOf(sources.length - 1)) as ComplexParts;
    const part = realPartOf(dtype);
    if (isComplex(sources[0].dtype)) return mapParts(partsOf(0), (each) => each.cast(part));
    return { real: this.#real(sources[0]).cast(part), imag: zeros(part, dims) };
  }

  #expand(value: Value): Expanded {
    const { primitive, sources, dtype, dims } = value;
    const [count, part] = [wordsIn(dtype), realPartOf(dtype)];
    const source = this.#complex(sources[0]);
    /** A source whose last axis is a row of elements, as rows of real numbers. */
    const realRows = (i: number): Value =>
      reinterpret(this.#memory(sources[i]), part, sources[i].dims.with(-1, times(2, sources[i].dims.at(-1) ?? 1)));
    const rowsOfResult = (): Dims => dims.with(-1, times(2, dims[dims.length - 1]));
    switch (primitive.kind) {
      case "map":
        return fromParts(this.#map(primitive.op, value));
      case "view":
        return source.isComputed
          ? fromParts(mapParts(source.parts, (each) => each.view(primitive.view)))
          : fromWords(source.words.view(inWords(primitive.view, count)));
      case "reinterpret":
        return fromWords(wordsOf(this.#memory(sources[0]), value));
      case "assemble": {
        const places = primitive.places.map((place) => inWords(place, count));
        const pieces = sources.map((piece) => this.#memory(piece));
        return fromWords(make({ kind: "assemble", places }, pieces, "uint64", [...dims, count]));
      }
      case "reduce": {
        const axes = indicesUpTo(sources[0].rank).slice(value.rank);
        return fromParts(mapParts(source.parts, (each) => each.sum(axes)));
      }
      case "contract": {
        const product = (a: Value, b: Value): Value => contract(a, b, primitive.batchRank, primitive.depthRank);
        const [a, b] = sources.map((operand) => this.#operandOfProduct(operand));
        return fromParts(multiplyParts(a, b, product));
      }
      case "gather":
        return fromWords(wordsOf(make(primitive, [realRows(0), this.#real(sources[1])], part, rowsOfResult()), value));
      case "scatter": {
        const operands = [realRows(0), this.#real(sources[1]), realRows(2)];
        return fromWords(wordsOf(make(primitive, operands, part, rowsOfResult()), value));
      }
      case "checked": {
        const operands = [source.words, this.#real(sources[1]), this.result(sources[2])];
        return fromWords(make(primitive, operands, "uint64", source.words.dims));
      }
      default: {
        const pair = uniformConstant(value)?.storage as ArrayLike<number> | undefined;
        if (!pair) return fromWords(wordsOf(value, value));
        const [real, imag] = [0, 1].map((i) => constant(fromNumbers(part, value.shape, [pair[i]])));
        return fromParts({ real, imag });
      }
    }
  }

  /** A product reads views in place. They are applied after the parts are split, so that windows are not unfolded. */
  #operandOfProduct(operand: Value): ComplexParts {
    const { primitive, sources } = operand;
    if (primitive.kind !== "view") return this.#complex(operand).parts;
    return mapParts(this.#complex(sources[0]).parts, (part) => part.view(primitive.view));
  }
}

export function expandComplex(program: Program): Program {
  const order = topologicalOrder(program.outputs);
  if (!order.some(({ dtype }) => isComplex(dtype))) return program;
  const expander = new Expander();
  for (const value of order) expander.visit(value);
  return { ...program, outputs: program.outputs.map((output) => expander.result(output)) };
}
