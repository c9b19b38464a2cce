// Fused elementwise kernels.

import type { Body, ViewAccess } from "../../../compiler/schedule/body.ts";
import { formulaText } from "../../../compiler/schedule/describe.ts";
import { pinView } from "../../../compiler/view.ts";
import { type Dims, indicesUpTo, sizeOf } from "../../../core/shape.ts";
import { defineStore } from "./formulas.ts";
import { lanesFor, typeOf } from "./operands.ts";
import { type Dispatch, Shader } from "./shader.ts";

const targetOf = ({ operands }: Body): ViewAccess => operands[operands.length - 1];

/** The body with its axes in the order of its target's memory, so that neighbouring threads write neighbours. */
function inTargetOrder(body: Body): Body {
  const { strides } = pinView(targetOf(body).view);
  const order = indicesUpTo(strides.length).sort((a, b) => Math.abs(strides[b]) - Math.abs(strides[a]));
  const pick = (items: Dims): Dims => order.map((axis) => items[axis]);
  const operands = body.operands.map(({ value, view }) => ({
    value,
    view: { shape: pick(view.shape), strides: pick(view.strides), offset: view.offset },
  }));
  return { ...body, operands };
}

/** One dispatch for bodies that write parts of one value, such as the borders of a padded image. */
export function mapLaunches(bodies: readonly Body[]): Dispatch[] {
  const shader = new Shader(targetOf(bodies[0]).value);
  let [items, elements] = [0, 0];
  const parts = bodies.map((body) => {
    const size = sizeOf(pinView(targetOf(body).view).shape);
    const lanes = lanesFor(size);
    const first = shader.uniform(items);
    [items, elements] = [items + size / lanes, elements + size];
    const store = defineStore(shader, inTargetOrder(body), lanes);
    return `if (item < ${shader.uniform(items)}) { ${store}((item - ${first}) * ${lanes}, ${typeOf(lanes)}()); }`;
  });
  const formulas = new Set(bodies.map(({ formula }) => formulaText(formula, "")));
  return shader.forEach(`map ${elements}: ${[...formulas].join("; ")}`, items, parts.join(" else "));
}
