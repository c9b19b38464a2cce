// Intersection over union, for segmentation.

import { reshape } from "../../api/array/index.ts";
import { gather, unsortedSegmentSum, where } from "../../api/indexing/index.ts";
import { diagPart } from "../../api/linalg/index.ts";
import { divideNoNan, greater, greaterEqual, less, logicalAnd, notEqual } from "../../api/math/index.ts";
import { argMax, reduceSum } from "../../api/reduction/index.ts";
import type { Values } from "../../core/create.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkNumber } from "../builtin/checks.ts";
import { checkCount } from "../names.ts";
import { type Schema, settingsOf, withArguments } from "../serialization.ts";
import { castTo, densePair, toTensor, weightsFor } from "../targets.ts";
import { type Direction, Metric, type MetricOptions } from "./metric.ts";

export interface IoUOptions extends MetricOptions {
  /** Targets of this class do not count. */
  readonly ignoreClass?: number | null;
  /** Whether the targets, or the predictions, are class numbers. Otherwise the class is the highest along `axis`. */
  readonly sparseYTrue?: boolean;
  readonly sparseYPred?: boolean;
  readonly axis?: number;
}

const SETTINGS = { ignoreClass: null, sparseYPred: true, axis: -1 };

/** The mean over some classes of the true positives divided by all that is predicted or true. */
abstract class Overlap extends Metric {
  override readonly direction: Direction = "up";
  readonly #classes: readonly number[];
  readonly #confusion: Variable;

  /** @internal */
  constructor(numClasses: number, classes: readonly number[] | undefined, options: MetricOptions) {
    super(options);
    checkCount(numClasses, `${this.name}: numClasses`);
    this.#classes = (classes ?? indicesUpTo(numClasses)).map((id) =>
      checkNumber(id, `${this.name}: a class`, 0, numClasses - 1),
    );
    this.#confusion = this.addVariable({
      name: "total_confusion_matrix",
      shape: [numClasses, numClasses],
      dtype: "float64",
    });
  }

  updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight: Tensor | Values = 1): void {
    const {
      ignoreClass,
      sparseYTrue = this instanceof BinaryIoU,
      sparseYPred = true,
      axis,
      threshold,
    } = settingsOf<IoUOptions & BinaryIoUOptions>(this) as IoUOptions & BinaryIoUOptions;
    const classesOf = (x: Tensor, isSparse: boolean): Tensor => castTo(isSparse ? x : argMax(x, { axis }), "int32");
    const [scores, [count]] = [toTensor(yPred), this.#confusion.dims];
    const [targets, predictions] = densePair(
      classesOf(toTensor(yTrue), sparseYTrue),
      threshold === undefined ? classesOf(scores, sparseYPred) : greaterEqual(castTo(scores, "float32"), threshold),
    ).map((x) => castTo(x, "int32"));
    const isKnown = (x: Tensor): Tensor => logicalAnd(greaterEqual(x, 0), less(x, count));
    const counts = logicalAnd(logicalAnd(isKnown(targets), isKnown(predictions)), notEqual(targets, ignoreClass ?? -1));
    const ones = castTo(counts, "float64");
    const cells = where(counts, add(mul(targets, count), predictions), 0);
    this.#confusion.assignAdd(
      reshape(unsortedSegmentSum(mul(ones, weightsFor(ones, sampleWeight)), cells, count * count), [count, count]),
    );
  }

  result(): Tensor {
    const matrix = this.#confusion.read();
    const both = diagPart(matrix);
    const either = sub(add(reduceSum(matrix, { axis: 0 }), reduceSum(matrix, { axis: 1 })), both);
    const [overlaps, present] = [divideNoNan(both, either), castTo(greater(either, 0), "float64")].map((x) =>
      reduceSum(gather(x, this.#classes)),
    );
    return castTo(divideNoNan(overlaps, present), "float32");
  }

  resetState(): void {
    this.zeroVariables();
  }
}

/** The mean intersection over union of the chosen classes. */
export class IoU extends Overlap {
  static override readonly className: string = "IoU";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["numClasses", "targetClassIds"],
    defaults: { ...SETTINGS, sparseYTrue: true },
  };

  constructor(numClasses: number, targetClassIds: readonly number[], options: IoUOptions = {}) {
    super(numClasses, targetClassIds, withArguments(options, { numClasses, targetClassIds }));
  }
}

/** `IoU` of all classes. */
export class MeanIoU extends Overlap {
  static override readonly className: string = "MeanIoU";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["numClasses"],
    defaults: { ...SETTINGS, sparseYTrue: true },
  };

  constructor(numClasses: number, options: IoUOptions = {}) {
    super(numClasses, undefined, withArguments(options, { numClasses }));
  }
}

/** `IoU` of one-hot targets, and by default of scores. */
export class OneHotIoU extends Overlap {
  static override readonly className: string = "OneHotIoU";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["numClasses", "targetClassIds"],
    defaults: { ...SETTINGS, sparseYPred: false },
  };

  constructor(numClasses: number, targetClassIds: readonly number[], options: Omit<IoUOptions, "sparseYTrue"> = {}) {
    super(numClasses, targetClassIds, withArguments(options, { numClasses, targetClassIds }));
  }
}

/** `OneHotIoU` of all classes. */
export class OneHotMeanIoU extends Overlap {
  static override readonly className: string = "OneHotMeanIoU";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["numClasses"],
    defaults: { ...SETTINGS, sparseYPred: false },
  };

  constructor(numClasses: number, options: Omit<IoUOptions, "sparseYTrue"> = {}) {
    super(numClasses, undefined, withArguments(options, { numClasses }));
  }
}

export interface BinaryIoUOptions extends MetricOptions {
  /** Both classes by default. */
  readonly targetClassIds?: readonly number[];
  /** A score from this on predicts class 1; 0.5 by default. */
  readonly threshold?: number;
}

/** `IoU` of two classes, from scores. */
export class BinaryIoU extends Overlap {
  static override readonly className: string = "BinaryIoU";
  /** @internal */
  static override readonly schema: Schema = { defaults: { targetClassIds: [0, 1], threshold: 0.5 } };

  constructor(options: BinaryIoUOptions = {}) {
    super(2, options.targetClassIds, options);
  }
}
