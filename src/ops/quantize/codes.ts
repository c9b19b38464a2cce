// The integer codes of TensorFlow's quantized dtypes, which stand for evenly spaced numbers in a range.

import { attr } from "../../core/attrs.ts";
import { type DType, integerRange, quantizedTypes } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import type { HostTensor } from "../../core/tensor.ts";

export const codeType = (fallback?: DType) => attr.type(quantizedTypes, fallback);
export const roundAway = (x: number): number => Math.sign(x) * Math.round(Math.abs(x));
export const roundHalfEven = (x: number): number => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));
export const clamp = (x: number, least: number, most: number): number => Math.min(Math.max(x, least), most);
export const floatScalar = (value: number): HostTensor => fromNumbers("float32", [], [value]);

/** The range is moved by up to half a step, so that zero has a code. */
export class CodeRange {
  readonly dtype: DType;
  readonly min: number;
  readonly max: number;
  readonly lowest: number;
  readonly highest: number;
  readonly step: number;

  constructor(dtype: DType, min: number, max: number) {
    [this.dtype, this.min, this.max] = [dtype, Math.fround(min), Math.fround(max)];
    [this.lowest, this.highest] = integerRange(dtype).map(Number);
    this.step = Math.fround(this.max - this.min) / (this.highest - this.lowest);
  }

  /** The code of zero, which may lie outside the dtype. */
  get zero(): number {
    return this.step === 0 ? this.lowest : this.lowest - roundAway(this.min / this.step);
  }

  encode(value: number): number {
    return this.step === 0 ? this.lowest : clamp(roundAway(value / this.step) + this.zero, this.lowest, this.highest);
  }

  decode(code: number): number {
    if (this.step === 0) return this.min;
    const step = Math.fround(this.step);
    return Math.fround(roundAway(Math.fround(this.min / step)) * step) + (code - this.lowest) * this.step;
  }
}
