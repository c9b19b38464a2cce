import { matmul } from "../../api/math/index.ts";
import type { Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BiasAdd } from "../../ops/nn/bias.ts";
import { checkCount } from "../names.ts";
import { channelsOf, LinearLayer, type LinearOptions } from "./linear.ts";

/** `activation(input · kernel + bias)`, over the last axis. */
export class Dense extends LinearLayer {
  readonly units: number;

  constructor(units: number, options: LinearOptions = {}) {
    super(options);
    this.units = checkCount(units, "Dense: units");
  }

  protected override build(inputShape: Shape): void {
    this.addKernelAndBias([channelsOf(inputShape, -1), this.units]);
  }

  protected call(input: Tensor): Tensor {
    const value = matmul(input, this.kernel);
    return this.activation(this.bias ? BiasAdd({ value, bias: this.bias }) : value);
  }
}
