// Some tensors, or none. A branch hands what its gradient needs to the gradient's branch in one of these.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { isHandle } from "../../core/dtypes.ts";
import { fromHandle } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, shapesCompatible, withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { ZerosLike } from "../array/shapes.ts";
import { zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { addItems, checkHandle, heldBy, Variant, zerosOf } from "./variant.ts";

class Optional extends Variant {
  readonly content = undefined;
  /** Empty when there is no value. */
  readonly components: readonly HostTensor[];

  constructor(components: readonly HostTensor[]) {
    super();
    this.components = components;
  }

  tensors(): readonly HostTensor[] {
    return this.components;
  }

  zeros(): Optional {
    return new Optional(this.components.map(zerosOf));
  }

  plus(variant: Variant): Optional {
    const { components } = checkHandle(variant, Optional, "an optional");
    if (components.length !== this.components.length)
      throw invalidArgument(`cannot add optionals of ${this.components.length} and ${components.length} tensors.`);
    return new Optional(this.components.map((component, i) => addItems(component, components[i])));
  }
}

const componentsOf = (optional: HostTensor): readonly HostTensor[] =>
  heldBy(optional, Optional, "an optional").components;

export const OptionalNone = defineOp("OptionalNone", {
  inputs: {},
  outputs: { optional: "variant" },
  attrs: {},
  carries: [],
  shape: () => [],
  kernel: () => fromHandle("variant", new Optional([])),
  gradient: null,
});

export const OptionalFromValue = defineOp("OptionalFromValue", {
  inputs: { components: "list(Toutput_types)" },
  outputs: { optional: "variant" },
  attrs: { Toutput_types: attr.types(undefined, undefined, { minimum: 1 }) },
  carries: ["components"],
  shape: () => [],
  kernel: ({ components }) => fromHandle("variant", new Optional(components)),
  gradient: {
    saves: [],
    components: (optional, { components }, { Toutput_types }) =>
      OptionalGetValue(
        { optional },
        { output_types: Toutput_types, output_shapes: components.map(({ partialShape }) => partialShape) },
      ),
  },
});

export const OptionalHasValue = defineOp("OptionalHasValue", {
  inputs: { optional: "variant" },
  outputs: { has_value: "bool" },
  attrs: {},
  carries: [],
  shape: ({ optional }) => withRank(optional.shape, 0, "optional"),
  kernel: ({ optional }) => fromValues(componentsOf(optional).length > 0, "bool"),
  gradient: null,
});

export const OptionalGetValue = defineOp("OptionalGetValue", {
  inputs: { optional: "variant" },
  outputs: { components: "list(output_types)" },
  attrs: {
    output_types: attr.types(undefined, undefined, { minimum: 1 }),
    output_shapes: attr.shapes(undefined, { minimum: 1 }),
  },
  carries: [],
  shape(_, { output_types: types, output_shapes: shapes }) {
    if (shapes.length !== types.length)
      throw invalidArgument(`there are ${types.length} output_types, but ${shapes.length} output_shapes.`);
    return shapes;
  },
  kernel({ optional }, { output_types: types, output_shapes: shapes }) {
    const components = componentsOf(optional);
    if (components.length === 0) throw invalidArgument("the optional has no value.");
    const fits = ({ dtype, shape }: HostTensor, i: number): boolean =>
      dtype === types[i] && shapesCompatible(shape, shapes[i]);
    if (components.length !== types.length || !components.every(fits)) {
      const held = components.map(({ dtype, shape }) => `${dtype} ${formatShape(shape)}`);
      const wanted = types.map((dtype, i) => `${dtype} ${formatShape(shapes[i])}`);
      throw invalidArgument(`the optional holds ${held.join(", ")}, not ${wanted.join(", ")}.`);
    }
    return components;
  },
  gradient: {
    saves: [],
    optional: (upstreams, { components }) =>
      OptionalFromValue({
        components: components.map((x, i) => upstreams[i] ?? (isHandle(x.dtype) ? ZerosLike({ x }) : zerosLike(x))),
      }),
  },
});
