// An elementwise kernel over a few channels, such as the normalisation of an RGB image, cannot fill its vectors if an
// operand has one element for each channel. Repeating that operand for a run of pixels lets the vectors cross pixels.

import { sizeOf } from "../../core/shape.ts";
import { estimateOf, isSymbolic } from "../../core/size.ts";
import { denseCopy } from "../builders.ts";
import type { Target } from "../ir/target.ts";
import { contiguous, splitAxis, type View } from "../view.ts";
import type { ViewAccess } from "./body.ts";
import { collapsed, viewsOf } from "./epilogues.ts";
import type { Fused } from "./fusion.ts";
import { isIota } from "./loop-launch.ts";
import { divisorWithin } from "./reductions.ts";

/** The pixels in a run. */
const [SHORTEST_RUN, LONGEST_RUN] = [8, 256];
/** With fewer runs, repeating the operand is much of the work. */
const MIN_RUNS = 16;

/** The kernel, after any kernels that repeat its operands. */
function widened(kernel: Fused, { lanes }: Target): Fused[] {
  if (kernel.kind !== "map") return [kernel];
  const views = collapsed(viewsOf(kernel.store));
  const { shape } = views[0];
  const [pixels, channels] = shape.slice(-2);
  if (shape.length < 2 || isSymbolic(pixels) || isSymbolic(channels) || channels >= lanes) return [kernel];
  const longest = Math.min(LONGEST_RUN, estimateOf(sizeOf(shape)) / channels / MIN_RUNS);
  const run = divisorWithin(pixels, SHORTEST_RUN, longest);
  const crossesPixels = ({ strides }: View): boolean => {
    const [pixel, channel] = strides.slice(-2);
    return (channel === 1 && pixel === channels) || (channel === 0 && pixel === 0);
  };
  const isPerChannel = ({ strides }: View, i: number): boolean =>
    !isIota(kernel.store.operands[i]) && strides.slice(0, -1).every((stride) => stride === 0);
  if (!run || !views.every((view, i) => crossesPixels(view) || isPerChannel(view, i))) return [kernel];

  const copies: Fused[] = [];
  const operands = kernel.store.operands.map(({ value }, i): ViewAccess => {
    const view = splitAxis(views[i], { axis: shape.length - 2, factor: run });
    if (crossesPixels(view)) return { value, view };
    const repeating = { shape: [run, channels], strides: view.strides.slice(-2), offset: view.offset };
    const repeated = { value: denseCopy(value.view(repeating)), view: contiguous(repeating.shape) };
    copies.push({
      kind: "map",
      store: {
        formula: [{ op: "operand", index: 0 }],
        operands: [{ value, view: repeating }, repeated],
        parameters: {},
      },
    });
    const strides = view.strides.toSpliced(-2, 2, ...repeated.view.strides);
    return { value: repeated.value, view: { shape: view.shape, strides, offset: 0 } };
  });
  return [...copies, { kind: "map", store: { ...kernel.store, operands } }];
}

export const widenShortRows = (kernels: readonly Fused[], target: Target): Fused[] =>
  kernels.flatMap((kernel) => widened(kernel, target));
