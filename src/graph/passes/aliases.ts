// Alias analysis: finds which resource each handle refers to, where the graph shows it.

import type { Operation, SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";

/** Different keys are different resources. */
export type ResourceKey = object | string;

export class Aliases {
  readonly #keys = new Map<SymbolicTensor, ResourceKey | undefined>();

  /** `areDistinct` says that no two parameters of the function refer to the same resource. */
  constructor({ inputs, body }: FunctionGraph, areDistinct: boolean) {
    const parameters = inputs.filter(({ dtype }) => dtype === "resource");
    if (areDistinct) for (const parameter of parameters) this.#keys.set(parameter, parameter);
    for (const node of body) {
      const { op, name, attrs, inputs: operands, outputs } = node;
      const { isIdentity, resource } = op.definition;
      if (isIdentity)
        for (const [i, output] of outputs.entries())
          if (output.dtype === "resource") this.#keys.set(output, this.#keys.get(operands[i]));
      if (resource === "new") this.#keys.set(outputs[0], node);
      // A parameter may be a handle to a variable of any name.
      if (resource === "named" && parameters.length === 0)
        this.#keys.set(outputs[0], JSON.stringify([attrs.container, attrs.shared_name || name]));
    }
  }

  /** The resources that a node with an effect touches, or `undefined` when it may touch any. */
  touchedBy({ op, inputs }: Operation): ResourceKey[] | undefined {
    // The functions that an async kernel runs can find resources by name.
    if (op.definition.asyncKernel) return undefined;
    const keys = inputs.filter(({ dtype }) => dtype === "resource").map((handle) => this.#keys.get(handle));
    return keys.every((key) => key !== undefined) ? keys : undefined;
  }
}
