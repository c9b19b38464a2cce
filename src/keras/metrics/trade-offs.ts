// The best value of one rate, among the thresholds at which another rate is high enough.

import { where } from "../../api/indexing/index.ts";
import { greaterEqual } from "../../api/math/index.ts";
import { reduceMax } from "../../api/reduction/index.ts";
import type { Values } from "../../core/create.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import { checkFraction } from "../ranges.ts";
import { type Schema, withArguments } from "../serialization.ts";
import { type Direction, Metric, type MetricOptions } from "./metric.ts";
import { type Counting, countOutcomes, ratio, weightedPairs } from "./outcomes.ts";

export interface TradeOffOptions extends MetricOptions {
  /** 200 by default. */
  readonly numThresholds?: number;
  /** Counts only this class, along the last axis. */
  readonly classId?: number | null;
}

/** Each rate is the share of the first outcome among the two. */
const RATES = {
  precision: ["true_positives", "false_positives"],
  recall: ["true_positives", "false_negatives"],
  sensitivity: ["true_positives", "false_negatives"],
  specificity: ["true_negatives", "false_positives"],
} as const;

type Rate = keyof typeof RATES;

function tradeOff(
  className: string,
  best: Rate,
  bounded: Rate,
): new (
  least: number,
  options?: TradeOffOptions,
) => Metric {
  const type = class extends Metric {
    static override readonly className: string = className;
    static override readonly schema: Schema = {
      positional: [bounded],
      defaults: { numThresholds: 200, classId: null },
    };
    override readonly direction: Direction = "up";
    readonly #least: number;
    readonly #counting: Counting;
    readonly #counts: Record<string, Variable>;

    constructor(least: number, options: TradeOffOptions = {}) {
      super(withArguments(options, { [bounded]: least }));
      const count = checkCount(options.numThresholds ?? 200, `${className}: numThresholds`);
      const outcomes = ["true_positives", "false_positives", "true_negatives", "false_negatives"];
      this.#least = checkFraction(least, `${className}: ${bounded}`);
      this.#counting = {
        thresholds: count === 1 ? [0.5] : indicesUpTo(count).map((i) => i / (count - 1)),
        isEven: count > 1,
        classId: options.classId,
      };
      this.#counts = Object.fromEntries(outcomes.map((name) => [name, this.addVariable({ name, shape: [count] })]));
    }

    updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight?: Tensor | Values): void {
      countOutcomes(this.#counts, weightedPairs(yTrue, yPred, sampleWeight), this.#counting);
    }

    result(): Tensor {
      const rate = (name: Rate): Tensor => ratio(this.#counts[RATES[name][0]], this.#counts[RATES[name][1]]);
      return reduceMax(where(greaterEqual(rate(bounded), this.#least), rate(best), 0));
    }

    resetState(): void {
      this.zeroVariables();
    }
  };
  return Object.defineProperty(type, "name", { value: className });
}

export const PrecisionAtRecall = tradeOff("PrecisionAtRecall", "precision", "recall");
export const RecallAtPrecision = tradeOff("RecallAtPrecision", "recall", "precision");
export const SensitivityAtSpecificity = tradeOff("SensitivityAtSpecificity", "sensitivity", "specificity");
export const SpecificityAtSensitivity = tradeOff("SpecificityAtSensitivity", "specificity", "sensitivity");
