import { reshape } from "../../api/array/index.ts";
import { reduceAny } from "../../api/reduction/index.ts";
import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, indicesUpTo, type Shape, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { followsKeras2, maskOf, setMask } from "../masks.ts";
import { deserialize, isSerialized, type Schema } from "../serialization.ts";
import { allArguments } from "./arguments.ts";
import type { BaseLayer } from "./base-layer.ts";
import * as layers from "./index.ts";
import { type CallOptions, Layer, type LayerOptions } from "./layer.ts";
import { sizesOf } from "./sizes.ts";

const foldTime = (x: Tensor): Tensor => reshape(x, [UNKNOWN, ...sizesOf(x).slice(2)]);

/** Applies one layer to every step of sequences. All steps go through it together, as one large batch. */
export class TimeDistributed extends Layer {
  static override readonly className: string = "TimeDistributed";
  static override readonly schema: Schema = { positional: ["layer"] };
  override supportsMasking = true;
  readonly layer: Layer;

  constructor(layer: BaseLayer, options: LayerOptions = {}) {
    const inner = isSerialized(layer) ? deserialize(layer, layers, "layer") : layer;
    if (!(inner instanceof Layer))
      throw invalidArgument(`TimeDistributed needs a layer, but got ${describeValue(inner)}.`);
    super(allArguments(options, { layer: inner }));
    this.layer = inner;
  }

  protected override build(inputShape: Shape): void {
    if (inputShape.length < 3)
      throw invalidArgument(
        `the input needs an axis besides the batch and time, but its shape is ${formatShape(inputShape)}.`,
      );
    this.layer.ensureBuilt([UNKNOWN, ...inputShape.slice(2)]);
  }

  protected call(input: Tensor, { training, mask }: CallOptions): Tensor {
    const stepMask = mask?.rank === input.rank - 1 ? foldTime(mask) : undefined;
    const steps = this.layer.apply(foldTime(input), { training, mask: stepMask });
    const unfold = (x: Tensor): Tensor => reshape(x, [...sizesOf(input).slice(0, 2), ...sizesOf(x).slice(1)]);
    // Keras 3 passes the input's mask on. Keras 2 takes the inner layer's, or else counts a step if any of it counts.
    const inner = maskOf(steps);
    if (inner && followsKeras2(this)) return setMask(unfold(steps), unfold(inner));
    if (!mask || mask.rank <= 2 || !followsKeras2(this)) return unfold(steps);
    return setMask(unfold(steps), reduceAny(mask as Tensor<"bool">, { axis: indicesUpTo(mask.rank).slice(2) }));
  }
}
