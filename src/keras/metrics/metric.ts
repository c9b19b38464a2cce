import type { Values } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { checkShape, type Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { summedVariables } from "../../distribute/current.ts";
import { Variable } from "../../ops/state/variable.ts";
import { snakeCase } from "../names.ts";
import { classNameOf, type KerasConfig, type Schema, Serializable } from "../serialization.ts";

export interface MetricOptions {
  readonly name?: string;
}

export interface MetricVariableOptions {
  readonly name?: string;
  /** A scalar by default. */
  readonly shape?: Shape;
  /** float32 by default. */
  readonly dtype?: DType;
}

/** Whether a better model has a higher or a lower value. */
export type Direction = "up" | "down";

/**
 * A value that accumulates over batches. Its state is in variables, so a compiled step can update it. The state of each
 * built-in metric is a sum, so the states of several parts of the data can be added.
 */
export abstract class Metric extends Serializable {
  /** @internal */
  static override readonly schema: Schema = {
    module: "keras.metrics",
    defaults: { name: undefined },
    ignored: ["dtype", "fn"],
  };

  readonly name: string;
  /** Lets callbacks that watch this metric tell when it improves. */
  readonly direction: Direction | undefined = undefined;
  readonly #added: Variable[] = [];

  constructor(options: MetricOptions = {}) {
    super(options);
    this.name = options.name ?? snakeCase(classNameOf(new.target));
  }

  abstract updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight?: Tensor | Values): void;
  abstract result(): Tensor;
  abstract resetState(): void;

  /** The variables from `addVariable` and in fields, including those of metrics in fields. */
  get variables(): Variable[] {
    const inFields = Object.values(this).flatMap((field) => (field instanceof Metric ? field.variables : [field]));
    return [...new Set([...this.#added, ...inFields.filter((field) => field instanceof Variable)])];
  }

  /** Adds a state variable that starts at zero. */
  protected addVariable({ name = "state", shape = [], dtype = "float32" }: MetricVariableOptions = {}): Variable {
    const variable = new Variable(blank(dtype, checkShape(shape)), { name, trainable: false });
    this.#added.push(variable);
    summedVariables.add(variable);
    return variable;
  }

  /** Sets every variable from `addVariable` to zero, which is all that most metrics do in `resetState`. */
  protected zeroVariables(): void {
    for (const variable of this.#added) variable.assign(blank(variable.dtype, variable.dims));
  }

  override getConfig(): KerasConfig {
    return { ...super.getConfig(), name: this.name };
  }
}
