import { expandDims, reshape, tile, transpose } from "../../api/array/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, partialSizeOf, type Shape, sizeOf, UNKNOWN, unguardSize, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { checkCount } from "../names.ts";
import type { Schema } from "../serialization.ts";
import { allArguments, toAxes } from "./arguments.ts";
import { Layer, type LayerOptions } from "./layer.ts";
import { sizeAt } from "./sizes.ts";
import { AxisLayout, type DataFormatOptions } from "./windows.ts";

/** Makes each example one vector. With `channels_first`, the channels move to the end beforehand. */
export class Flatten extends Layer {
  static override readonly className: string = "Flatten";
  /** @internal */
  static override readonly schema: Schema = { defaults: { dataFormat: "channels_last" } };
  readonly #channelsFirst: boolean;

  constructor(options: LayerOptions & DataFormatOptions = {}) {
    super(allArguments(options));
    this.#channelsFirst = new AxisLayout(1, options.dataFormat).channelsFirst;
  }

  protected call(input: Tensor): Tensor {
    const x = this.#channelsFirst && input.rank > 2 ? moveAxis(input, 1, -1) : input;
    const features = partialSizeOf(x.dims.slice(1));
    return reshape(x, features > 0 ? [UNKNOWN, features] : [sizeAt(x, 0), features]);
  }
}

/** Gives each example another shape, in which one size may be -1 or null for whatever is left. */
export class Reshape extends Layer {
  static override readonly className: string = "Reshape";
  /** @internal */
  static override readonly schema: Schema = { positional: ["targetShape"] };
  readonly targetShape: Shape;

  constructor(targetShape: readonly (number | null)[], options: LayerOptions = {}) {
    const sizes = [targetShape]
      .flat()
      .map((size) => (size === null ? UNKNOWN : checkCount(unguardSize(size), "Reshape: a size", -1)));
    super(allArguments(options, { targetShape: sizes }));
    if (sizes.filter((size) => size === UNKNOWN).length > 1)
      throw invalidArgument(`Reshape: only one size may be unknown, but the shape is ${formatShape(sizes)}.`);
    this.targetShape = sizes;
  }

  protected call(input: Tensor): Tensor {
    const available = partialSizeOf(input.dims.slice(1));
    if (available === UNKNOWN) return reshape(input, [sizeAt(input, 0), ...this.targetShape]);
    const rest = available / sizeOf(this.targetShape.filter((size) => size !== UNKNOWN));
    if (this.targetShape.includes(UNKNOWN) ? !Number.isInteger(rest) : rest !== 1) {
      throw invalidArgument(
        `examples of shape ${formatShape(input.dims.slice(1))} cannot take the shape ${formatShape(this.targetShape)}.`,
      );
    }
    return reshape(input, [sizeAt(input, 0), ...this.targetShape.map((size) => (size === UNKNOWN ? rest : size))]);
  }
}

/** Puts the axes after the batch's in another order. They count from 1. */
export class Permute extends Layer {
  static override readonly className: string = "Permute";
  /** @internal */
  static override readonly schema: Schema = { positional: ["dims"] };
  readonly dims: readonly number[];

  constructor(dims: readonly number[], options: LayerOptions = {}) {
    super(allArguments(options, { dims }));
    this.dims = toAxes(dims, "Permute: dims");
    if (!this.dims.every((_, i) => this.dims.includes(i + 1)))
      throw invalidArgument(`Permute: dims must hold each number from 1 to ${this.dims.length}, but is [${dims}].`);
  }

  protected call(input: Tensor): Tensor {
    return transpose(input, { perm: [0, ...this.dims] });
  }
}

/** Makes a sequence of `n` equal steps of each vector. */
export class RepeatVector extends Layer {
  static override readonly className: string = "RepeatVector";
  /** @internal */
  static override readonly schema: Schema = { positional: ["n"] };
  readonly n: number;

  constructor(n: number, options: LayerOptions = {}) {
    super(allArguments(options, { n }));
    this.n = checkCount(n, "RepeatVector: n");
  }

  protected call(input: Tensor): Tensor {
    withRank(input.partialShape, 2, "the input");
    return tile(expandDims(input, 1), [1, this.n, 1]);
  }
}
