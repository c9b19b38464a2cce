import { checkCount } from "../../names.ts";
import { classNameOf, type Schema } from "../../serialization.ts";
import { Recurrent, type RNNOptions } from "./rnn.ts";
import {
  CELL_SCHEMA,
  GRU_SCHEMA,
  GRUCell,
  type GRUCellOptions,
  LSTM_SCHEMA,
  LSTMCell,
  type LSTMCellOptions,
  SimpleRNNCell,
  type SimpleRNNCellOptions,
} from "./standard-cells.ts";

/** The options of a layer that belong to its cell. */
export function forCell<T extends SimpleRNNCellOptions>(name: string, options: T, own: Schema = {}): T {
  const known = { ...CELL_SCHEMA.defaults, ...own.defaults, dtype: undefined, trainable: undefined };
  return { ...Object.fromEntries(Object.entries(options).filter(([key]) => key in known)), name } as T;
}

/** A recurrent layer that makes its own cell. */
abstract class StandardRecurrent<ReturnState extends boolean = false> extends Recurrent<ReturnState> {
  /** @internal */
  static override readonly schema: Schema = CELL_SCHEMA;
  readonly units: number;

  /** @internal */
  constructor(units: number, options: RNNOptions) {
    super(options, { units });
    this.units = checkCount(units, `${classNameOf(new.target)}: units`);
  }
}

/** The options of `SimpleRNN`. */
export interface SimpleRNNOptions<ReturnState extends boolean = boolean>
  extends RNNOptions<ReturnState>,
    SimpleRNNCellOptions {}

/** A recurrent layer whose output is fed back as it is. */
export class SimpleRNN<ReturnState extends boolean = false> extends StandardRecurrent<ReturnState> {
  static override readonly className: string = "SimpleRNN";
  readonly cell: SimpleRNNCell;

  constructor(units: number, options: SimpleRNNOptions<ReturnState> = {}) {
    super(units, options);
    this.cell = new SimpleRNNCell(units, forCell("simple_rnn_cell", options));
  }
}

/** The options of `LSTM`. */
export interface LSTMOptions<ReturnState extends boolean = boolean> extends RNNOptions<ReturnState>, LSTMCellOptions {}

/** A long short-term memory. Its states are its output and its memory. */
export class LSTM<ReturnState extends boolean = false> extends StandardRecurrent<ReturnState> {
  static override readonly className: string = "LSTM";
  /** @internal */
  static override readonly schema: Schema = LSTM_SCHEMA;
  readonly cell: LSTMCell;

  constructor(units: number, options: LSTMOptions<ReturnState> = {}) {
    super(units, options);
    this.cell = new LSTMCell(units, forCell("lstm_cell", options, LSTM_SCHEMA));
  }
}

/** The options of `GRU`. */
export interface GRUOptions<ReturnState extends boolean = boolean> extends RNNOptions<ReturnState>, GRUCellOptions {}

/** A gated recurrent unit. */
export class GRU<ReturnState extends boolean = false> extends StandardRecurrent<ReturnState> {
  static override readonly className: string = "GRU";
  /** @internal */
  static override readonly schema: Schema = GRU_SCHEMA;
  readonly cell: GRUCell;

  constructor(units: number, options: GRUOptions<ReturnState> = {}) {
    super(units, options);
    this.cell = new GRUCell(units, forCell("gru_cell", options, GRU_SCHEMA));
  }
}
