import { describeValue } from "../../../core/create.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { classOf, deserialize, isSerialized, type Schema } from "../../serialization.ts";
import type { Shapes } from "../../structures.ts";
import { allArguments } from "../arguments.ts";
import type { CallOptions, LayerOptions } from "../layer.ts";
import { type DynamicSize, sizeAt } from "../sizes.ts";
import {
  buildCell,
  type CellInput,
  type CellOutput,
  outputSizeOf,
  type PreparedCell,
  RNNCell,
  stateSizesOf,
} from "./cell.ts";
import { GRUCell, LSTMCell, SimpleRNNCell } from "./standard-cells.ts";

/** Resolves an argument to a cell. It may be a cell, an array of cells to stack, or a config from a file. */
export function toCell(given: unknown): RNNCell {
  if (Array.isArray(given)) return new StackedRNNCells(given);
  const cell = isSerialized(given)
    ? deserialize(given, { GRUCell, LSTMCell, SimpleRNNCell, StackedRNNCells }, "cell")
    : given;
  if (cell instanceof RNNCell) return cell;
  throw invalidArgument(`A cell must extend RNNCell, but got ${describeValue(cell)}.`);
}

/** A cell like this one, with weights of its own. */
export function copyCell(cell: RNNCell): RNNCell {
  if (cell instanceof StackedRNNCells)
    return new StackedRNNCells(cell.cells.map(copyCell), { dtype: cell.dtypePolicy });
  return classOf(cell).fromConfig(cell.getConfig()) as RNNCell;
}

/** Cells that act as one: within a step, each feeds the next. The states are those of all the cells, in order. */
export class StackedRNNCells extends RNNCell {
  static override readonly className: string = "StackedRNNCells";
  /** @internal */
  static override readonly schema: Schema = { positional: ["cells"] };
  readonly cells: readonly RNNCell[];
  readonly stateSize: readonly number[];
  override readonly outputSize: number;

  constructor(cells: readonly RNNCell[], options: LayerOptions = {}) {
    if (!Array.isArray(cells) || cells.length === 0)
      throw invalidArgument(`StackedRNNCells needs an array of cells, but got ${describeValue(cells)}.`);
    const stack = cells.map(toCell);
    super(allArguments(options, { cells: stack }));
    this.cells = stack;
    this.stateSize = stack.flatMap(stateSizesOf);
    this.outputSize = outputSizeOf(stack[stack.length - 1]);
  }

  protected override build([inputShape]: Shapes<CellInput>): void {
    for (const [i, cell] of this.cells.entries())
      buildCell(cell, i === 0 ? inputShape : [inputShape[0], outputSizeOf(this.cells[i - 1])]);
  }

  /** @internal */
  override begin(batch: DynamicSize, training: boolean | undefined): PreparedCell {
    const runs = this.cells.map((cell) => cell.begin(batch, training));
    const step: PreparedCell["step"] = (projected, states) => {
      const waiting = [...states];
      let output = projected;
      const next = runs.flatMap((run, i) => {
        const own = waiting.splice(0, stateSizesOf(this.cells[i]).length);
        const result = run.step(i === 0 ? output : run.project(output), own);
        [output] = result;
        return result[1];
      });
      return [output, next];
    };
    return { project: runs[0].project, step };
  }

  protected call([input, states]: CellInput, { training }: CallOptions<CellInput>): CellOutput {
    const run = this.begin(sizeAt(input, 0), training);
    return run.step(run.project(input), states);
  }
}
