// Fused elementwise kernels.

import { type Dims, indicesUpTo, sizeOf } from "../../../core/shape.ts";
import type { Body, ViewAccess } from "../../schedule/body.ts";
import { formulaText } from "../../schedule/describe.ts";
import { pinView } from "../../view.ts";
import { storeBody } from "../formulas.ts";
import { type Dispatch, LaunchBuilder } from "../launch.ts";
import { lanesFor } from "../operands.ts";
import type { GpuTarget } from "../target.ts";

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

/** One kernel for bodies that write parts of one value, such as the borders of a padded image. */
export function mapLaunches(target: GpuTarget, bodies: readonly Body[]): Dispatch[] {
  const k = new LaunchBuilder(target, targetOf(bodies[0]).value);
  const sizes = bodies.map((body) => sizeOf(pinView(targetOf(body).view).shape));
  const starts = [0];
  for (const [i, size] of sizes.entries()) starts.push(starts[i] + size / lanesFor(size));
  const formulas = new Set(bodies.map(({ formula }) => formulaText(formula, "")));
  const label = `map ${sizes.reduce((sum, size) => sum + size)}: ${[...formulas].join("; ")}`;
  return k.forEach(label, starts[bodies.length], 4 * bodies[0].operands.length, (item) => {
    for (const [i, body] of bodies.entries()) {
      // An item of an earlier body wraps around to a large number.
      const [own, lanes] = [item.sub(k.uniform(starts[i])), lanesFor(sizes[i])];
      k.if(own.lt(k.uniform(sizes[i] / lanes)), () => storeBody(k, inTargetOrder(body), own.mul(lanes), lanes));
    }
  });
}
