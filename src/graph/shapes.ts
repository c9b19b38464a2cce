// Shape inference over a whole graph.

import { checkOptions } from "../core/options.ts";
import { mergeShapes, type PartialShape, type ShapeLike, toPartialShape } from "../core/shape.ts";
import type { TensorInfo } from "../core/tensor.ts";
import { checkGraph, forNode, type Graph, type Operation, type SymbolicTensor } from "./graph.ts";
import { inferWithValues, unknownOutputs } from "./inference.ts";
import { UnsupportedOp } from "./unsupported.ts";
import { hasBackEdge, inDependencyOrder, predecessorsOf } from "./walk.ts";

export interface InferShapesOptions {
  /** What to assume of some tensors, by name, such as a placeholder's batch size. */
  readonly shapes?: Readonly<Record<string, ShapeLike>>;
  /** Whether the values of constants, and of shapes, may decide later shapes. True by default. */
  readonly useConstants?: boolean;
}

/**
 * The shape of every tensor, by its name `node:index`. The graph is left as it is. A node whose inputs do not fit is
 * INVALID_ARGUMENT, so this also checks an imported graph.
 */
export function inferShapes(graph: Graph, options: InferShapesOptions = {}): Map<string, PartialShape> {
  checkOptions("inferShapes", options, ["shapes", "useConstants"]);
  checkGraph(graph);
  const { shapes = {}, useConstants = true } = options;
  const assumed = new Map(
    Object.entries(shapes).map(([name, shape]) => [graph.getTensor(name), toPartialShape(shape)]),
  );
  const infos = new Map<SymbolicTensor, TensorInfo>();
  const infer = (node: Operation): TensorInfo[] => {
    const { op, attrs, inputs, outputs } = node;
    if (op instanceof UnsupportedOp || hasBackEdge(node)) return unknownOutputs(op, attrs);
    // A captured handle's placeholder knows more than its attributes say.
    if (graph.captures.has(outputs[0])) return [outputs[0].info()];
    const operands = inputs.map((input) => infos.get(input) as TensorInfo);
    return inferWithValues(op, operands, attrs);
  };
  for (const node of inDependencyOrder(graph.operations, predecessorsOf)) {
    forNode(node.name, node.type, () => {
      for (const [i, inferred] of infer(node).entries()) {
        const output = node.outputs[i];
        const { dtype, shape, content, ...values } = output.refine(inferred);
        const merged = mergeShapes(shape, assumed.get(output) ?? null, `${output.name} and what is assumed of it`);
        infos.set(output, { dtype, shape: merged, content, ...(useConstants ? values : {}) });
      }
    });
  }
  return new Map([...infos].map(([{ name }, { shape }]) => [name, shape]));
}
