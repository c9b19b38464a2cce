// The public `keras.regularizers`.

import { transpose } from "../../api/array/index.ts";
import { eye } from "../../api/linalg/index.ts";
import { abs, matmul } from "../../api/math/index.ts";
import { l2Normalize } from "../../api/nn/index.ts";
import { reduceSum } from "../../api/reduction/index.ts";
import { fromValues } from "../../core/create.ts";
import type { FloatDType } from "../../core/dtypes.ts";
import { withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import { checkChoice, checkNumber, withDefaults } from "./configurable.ts";

/** A penalty on a weight or on a layer's output, which training adds to the loss. */
export abstract class Regularizer {
  /** The penalty, as a scalar. */
  abstract apply(x: Tensor): Tensor;

  /** The options that make this regularizer again, under Keras's names. */
  getConfig(): Record<string, unknown> {
    return {};
  }
}

/** `l1 * sum(abs(x)) + l2 * sum(x * x)`. Both factors are 0 by default. */
export class L1L2 extends Regularizer {
  readonly l1: number;
  readonly l2: number;

  constructor(options: { readonly l1?: number; readonly l2?: number } = {}) {
    super();
    const { l1, l2 } = withDefaults("L1L2", options, { l1: 0, l2: 0 });
    this.l1 = checkNumber(l1, "A regularizer's l1", 0);
    this.l2 = checkNumber(l2, "A regularizer's l2", 0);
  }

  apply(x: Tensor): Tensor {
    const terms: Tensor[] = [];
    if (this.l1 > 0) terms.push(mul(reduceSum(abs(x)), this.l1));
    if (this.l2 > 0) terms.push(mul(reduceSum(mul(x, x)), this.l2));
    return terms.length > 0 ? terms.reduce(add) : fromValues(0, x.dtype);
  }

  override getConfig(): Record<string, unknown> {
    return { l1: this.l1, l2: this.l2 };
  }
}

/** `l1 * sum(abs(x))`. The factor is 0.01 by default. */
export class L1 extends L1L2 {
  constructor(l1: number | { readonly l1?: number } = {}) {
    super(typeof l1 === "number" ? { l1 } : withDefaults("L1", l1, { l1: 0.01 }));
  }

  override getConfig(): Record<string, unknown> {
    return { l1: this.l1 };
  }
}

/** `l2 * sum(x * x)`. The factor is 0.01 by default. */
export class L2 extends L1L2 {
  constructor(l2: number | { readonly l2?: number } = {}) {
    super(typeof l2 === "number" ? { l2 } : withDefaults("L2", l2, { l2: 0.01 }));
  }

  override getConfig(): Record<string, unknown> {
    return { l2: this.l2 };
  }
}

/** `factor`, which is 0.01 by default, times the mean absolute cosine between a matrix's rows or columns. */
export class OrthogonalRegularizer extends Regularizer {
  readonly factor: number;
  readonly mode: "rows" | "columns";

  constructor(options: { readonly factor?: number; readonly mode?: "rows" | "columns" } = {}) {
    super();
    const { factor, mode } = withDefaults("OrthogonalRegularizer", options, { factor: 0.01, mode: "rows" });
    this.factor = checkNumber(factor, "OrthogonalRegularizer: factor", 0);
    this.mode = checkChoice(mode, "OrthogonalRegularizer: mode", ["rows", "columns"]);
  }

  apply(x: Tensor): Tensor {
    withRank(x.shape, 2, "OrthogonalRegularizer: the matrix");
    const vectors = l2Normalize(this.mode === "rows" ? x : transpose(x), { axis: 1 });
    const [count] = vectors.shape;
    const offDiagonal = sub(1, eye(count, { dtype: x.dtype as FloatDType }));
    const cosines = mul(matmul(vectors, vectors, { transposeB: true }), offDiagonal);
    return mul(reduceSum(abs(cosines)), this.factor / Math.max(1, count * (count - 1)));
  }

  override getConfig(): Record<string, unknown> {
    return { factor: this.factor, mode: this.mode };
  }
}
