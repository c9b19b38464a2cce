import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const ints = (values: number[]) => tf.tensor(values, { dtype: "int32" });
const grid = () => tf.reshape(tf.tensor([0, 1, 2, 3, 4, 5]), [2, 3]);

testEveryMode("ResourceStridedSliceAssign writes a slice, and leaves earlier reads alone", (run) => {
  const variable = tf.variable(grid());
  const before = variable.read();
  const assign = (begin: number[], strides: number[], value: tf.Tensor, masks: Record<string, number>) =>
    tf.execute("ResourceStridedSliceAssign", [variable.handle, ints(begin), ints([0, 0]), ints(strides), value], masks);
  run(() => {
    // v[:, 1] = 9, and then v[1, ::-2] = [7, 8]
    assign([0, 1], [1, 1], tf.tensor(9), { begin_mask: 1, end_mask: 1, shrink_axis_mask: 2 });
    assign([1, 0], [1, -2], tf.tensor([7, 8]), { begin_mask: 2, end_mask: 2, shrink_axis_mask: 1 });
    return [];
  });
  expect([...variable.dataSync()]).toEqual([0, 9, 2, 8, 9, 7]);
  expect([...before.dataSync()]).toEqual([0, 1, 2, 3, 4, 5]);
  expectStatus(() => assign([0, 0], [1, 1], tf.ones([4]), { end_mask: 3 }), "INVALID_ARGUMENT", /cannot be broadcast/);
});

test("StridedSliceAssign writes a slice of a TF1 variable", async () => {
  const constant = (name: string, type: string, values: string) =>
    `node { name: "${name}" op: "Const" attr { key: "dtype" value { type: ${type} } }
       attr { key: "value" value { tensor { dtype: ${type} ${values} } } } }`;
  const index = (name: string, value: number) =>
    constant(name, "DT_INT32", `tensor_shape { dim { size: 1 } } int_val: ${value}`);
  const float = 'attr { key: "T" value { type: DT_FLOAT } }';
  const graph = tf.importGraphDef(`
    node { name: "v" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
      attr { key: "shape" value { shape { dim { size: 3 } } } } }
    ${constant("ones", "DT_FLOAT", "tensor_shape { dim { size: 3 } } float_val: 1")}
    ${constant("five", "DT_FLOAT", "tensor_shape { } float_val: 5")}
    ${index("one", 1)} ${index("three", 3)}
    node { name: "start" op: "Assign" input: ["v", "ones"] ${float} }
    node { name: "set" op: "StridedSliceAssign" input: ["start", "one", "three", "one", "five"] ${float}
      attr { key: "Index" value { type: DT_INT32 } } }`);
  expect((await new tf.Session(graph).run("set:0")).arraySync()).toEqual([1, 5, 5]);
});

testEveryMode("XlaDynamicUpdateSlice moves an update back inside, and shares out the gradient", (run) => {
  const results = run(
    (input: tf.Tensor, update: tf.Tensor, start: tf.Tensor) => {
      const tape = new tf.GradientTape();
      const output = tape.record(() => {
        tape.watch([input, update]);
        return tf.execute("XlaDynamicUpdateSlice", [input, update, start])[0];
      });
      return [output, ...tape.gradient([output], [input, update], { outputGradients: [grid()] })] as tf.Tensor[];
    },
    grid(),
    tf.tensor([[7, 8]]),
    ints([-1, 2]),
  );
  expect(results.map((result) => [...result.dataSync()])).toEqual([
    [0, 7, 8, 3, 4, 5],
    [0, 0, 0, 3, 4, 5],
    [1, 2],
  ]);
});
