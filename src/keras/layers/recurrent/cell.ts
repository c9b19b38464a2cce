import { type Shape, UNKNOWN } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { Layer } from "../layer.ts";
import type { DynamicSize } from "../sizes.ts";

/** One step's input, and the states that the step before left. */
export type CellInput = readonly [input: Tensor, states: readonly Tensor[]];

/** One step's output, and the states for the next. */
export type CellOutput = [output: Tensor, states: Tensor[]];

/** @internal A cell prepared for one batch of sequences, with its weights read and its dropout masks drawn. */
export interface PreparedCell {
  /** Computes the part that needs no state, for one step or for all steps with time as the first axis. */
  project(inputs: Tensor): Tensor;
  step(projected: Tensor, states: readonly Tensor[]): CellOutput;
}

/** One step of an `RNN`. A subclass declares `stateSize`, and its `call` turns `[input, states]` into `[output, states]`. */
export abstract class RNNCell extends Layer<CellInput, CellOutput> {
  /** The size of the state, or of each state. */
  abstract readonly stateSize: number | readonly number[];
  /** The size of the first state by default. */
  declare readonly outputSize?: number;

  /** @internal The rank of one step's input. */
  get inputRank(): number {
    return 2;
  }

  /** @internal The shape of each state, without the batch. */
  stateShapes(_inputShape: Shape): number[][] {
    return stateSizesOf(this).map((size) => [size]);
  }

  /** @internal */
  begin(_batch: DynamicSize, training: boolean | undefined): PreparedCell {
    return { project: (inputs) => inputs, step: (input, states) => this.apply([input, states], { training }) };
  }
}

export const stateSizesOf = (cell: RNNCell): number[] => [cell.stateSize].flat();

export const outputSizeOf = (cell: RNNCell): number => cell.outputSize ?? stateSizesOf(cell)[0];

export function buildCell(cell: RNNCell, inputShape: Shape): void {
  cell.ensureBuilt([inputShape, cell.stateShapes(inputShape).map((shape) => [inputShape[0] ?? UNKNOWN, ...shape])]);
}
