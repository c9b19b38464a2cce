// Control flow, variables, tables and random numbers.

import { invalidArgument } from "../../../core/errors.ts";
import { relaxShapes, shapesEqual } from "../../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../../core/tensor.ts";
import { dtypeOf } from "../../../formats/tflite/constants.ts";
import { buildBranches, buildLoop, type Selector } from "../../../graph/control-flow/build.ts";
import { trace } from "../../../graph/tracer.ts";
import { reshape } from "../../../ops/compose.ts";
import { LookupTableFindV2, LookupTableImportV2, LookupTableSizeV2 } from "../../../ops/lookup/access.ts";
import { HashTableV2 } from "../../../ops/lookup/creation.ts";
import { Multinomial, RandomStandardNormal, RandomUniform } from "../../../ops/random/stateful.ts";
import { AssignVariableOp, ReadVariableOp } from "../../../ops/state/variables.ts";
import { type OperatorSite, type OperatorTable, onStored } from "../site.ts";

/** The first input chooses, and the others are passed on. */
function branch(site: OperatorSite, selector: Selector, subgraphs: readonly number[]): readonly Tensor[] {
  const inputs = site.inputs.slice(1);
  return buildBranches(
    selector,
    subgraphs.map((subgraph) => trace("branch", [], () => site.surroundings.call(subgraph, inputs))),
  );
}

/** A loop's values may change their shapes, whatever the file declares. So the body is traced until it fits its own results. */
function loop(site: OperatorSite): Tensor[] {
  const { condSubgraph, bodySubgraph } = site.options("While");
  const { surroundings, inputs } = site;
  let parameters = inputs.map((input): TensorInfo => {
    const { dtype, shape, content } = input.info();
    return { dtype, shape, content: dtype === "resource" ? content : undefined };
  });
  for (;;) {
    const body = trace("loop_body", parameters, (values) => surroundings.call(bodySubgraph, values));
    if (body.outputs.length !== inputs.length)
      throw invalidArgument(`its body takes ${inputs.length} values, but gives ${body.outputs.length}.`);
    const shapes = parameters.map(({ shape }, i) => relaxShapes(shape, body.outputs[i].partialShape));
    if (shapes.every((shape, i) => shapesEqual(shape, parameters[i].shape))) {
      const cond = trace("loop_cond", parameters, (values) =>
        surroundings.call(condSubgraph, values).map((goesOn) => reshape(goesOn, [])),
      );
      return buildLoop({ cond, body }, inputs);
    }
    parameters = parameters.map((parameter, i) => ({ ...parameter, shape: shapes[i] }));
  }
}

const randomAttrs = (site: OperatorSite) => ({ ...site.options("Random"), dtype: site.output.dtype });

export const CONTROL_OPERATORS: OperatorTable = {
  ASSIGN_VARIABLE: onStored(AssignVariableOp),
  CALL_ONCE(site) {
    site.surroundings.callAtLoad(site.options("CallOnce").subgraph);
    return [];
  },
  HASHTABLE(site) {
    const { id, key_dtype, value_dtype } = site.options("Hashtable");
    return HashTableV2(
      {},
      { shared_name: `table ${id}`, key_dtype: dtypeOf(key_dtype), value_dtype: dtypeOf(value_dtype) },
    );
  },
  HASHTABLE_FIND: ({ inputs: [table_handle, keys, fallback] }) =>
    LookupTableFindV2({ table_handle, keys, default_value: reshape(fallback, []) }),
  HASHTABLE_IMPORT: onStored(LookupTableImportV2),
  HASHTABLE_SIZE: (site) => reshape(LookupTableSizeV2({ table_handle: site.input(0) }), [1]),
  IF(site) {
    const { thenSubgraph, elseSubgraph } = site.options("If");
    return branch(site, { condition: reshape(site.input(0), []) }, [thenSubgraph, elseSubgraph]);
  },
  MULTINOMIAL: onStored(Multinomial, (site) => ({ ...site.options("Random"), output_dtype: site.output.dtype })),
  RANDOM_STANDARD_NORMAL: onStored(RandomStandardNormal, randomAttrs),
  RANDOM_UNIFORM: onStored(RandomUniform, randomAttrs),
  READ_VARIABLE: onStored(ReadVariableOp, ({ output }) => ({ dtype: output.dtype })),
  STABLEHLO_CASE: (site) =>
    branch(site, { index: reshape(site.input(0), []) }, site.options("StablehloCase").subgraphs),
  STABLEHLO_COMPOSITE: (site) => site.surroundings.call(site.options("StablehloComposite").subgraph, site.inputs),
  VAR_HANDLE: (site) => site.surroundings.variable(site.options("VarHandle")),
  WHILE: loop,
};
