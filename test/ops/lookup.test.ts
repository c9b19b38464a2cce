import { expect, test } from "vitest";
import type { Attrs } from "../../src/core/attrs.ts";
import { getOp } from "../../src/core/dispatch.ts";
import { bindCall } from "../../src/core/signature.ts";
import * as tf from "../../src/index.ts";
import type { DefinedOp } from "../../src/ops/define.ts";
import { Resources } from "../../src/ops/resources.ts";
import { expectStatus } from "../support/expect.ts";

const { raw } = tf;
const types = { key_dtype: "string", value_dtype: "int64" } as const;

/** Runs ops as the nodes of one session would. */
function sessionWith(resources: Resources) {
  // A graph's node has one object of attributes, by which its state knows it.
  const attrsOfNodes = new WeakMap<object, Attrs>();
  return (name: string, values: unknown[], given = {}, node?: { name: string }) => {
    const op = getOp(name) as DefinedOp;
    const { inputs, attrs } = bindCall(op, values, given);
    if (node && !attrsOfNodes.has(node)) attrsOfNodes.set(node, attrs);
    return op.run(
      inputs.map((input) => input.host()),
      (node && attrsOfNodes.get(node)) ?? attrs,
      { resources, node },
    )[0];
  };
}

test("a graph reads files only through the reader that its resources were given", () => {
  const sizeAfterLoading = (resources: Resources) => {
    const run = sessionWith(resources);
    const table = run("HashTableV2", [], types);
    run("InitializeTableFromTextFileV2", [table, "vocabulary.txt"], { key_index: -2, value_index: -1 });
    return run("LookupTableSizeV2", [table]).item();
  };

  expectStatus(() => sizeAfterLoading(new Resources()), "PERMISSION_DENIED", /vocabulary.txt/);
  expect(sizeAfterLoading(new Resources(() => new TextEncoder().encode("a\nb\n")))).toBe(2n);
});

for (const version of ["", "V2"]) {
  test(`MutableHashTable${version} is shared by name, and else belongs to its node`, () => {
    const run = sessionWith(new Resources());
    const create = (node: { name: string }, attrs = {}) =>
      run(`MutableHashTable${version}`, [], { ...types, ...attrs }, node);
    const size = (table: tf.Tensor) => run(`LookupTableSize${version}`, [table]).item();
    const node = { name: "table" };

    run(`LookupTableInsert${version}`, [create(node), ["a"], [1n]]);
    run(`LookupTableInsert${version}`, [create({ name: "other" }, { shared_name: "shared" }), ["a", "b"], [1n, 2n]]);

    expect(size(create(node))).toBe(1n);
    expect(size(create({ name: "table" }))).toBe(0n);
    expect(size(create({ name: "shared" }, { use_node_name_sharing: true }))).toBe(2n);
    expectStatus(() => create({ name: "third" }, { shared_name: "shared", value_dtype: "int32" }), "INVALID_ARGUMENT");
  });
}

test("a static table must be initialized, may be again, and never changes", () => {
  const table_handle = raw.AnonymousHashTable(types);
  const entries = { table_handle, keys: ["a"], values: [1n] };

  expectStatus(() => raw.LookupTableFindV2({ table_handle, keys: "a", default_value: 0n }), "FAILED_PRECONDITION");
  raw.InitializeTableV2(entries);
  raw.InitializeTableV2(entries);
  expectStatus(
    () => raw.InitializeTableV2({ table_handle, keys: ["a", "b"], values: [1n, 2n] }),
    "FAILED_PRECONDITION",
  );
  expectStatus(() => raw.LookupTableInsertV2(entries), "UNIMPLEMENTED");
});

test("a dense table exports TensorFlow's buckets, and imports them again", () => {
  const create = () =>
    raw.AnonymousMutableDenseHashTable({
      empty_key: ["", ""],
      deleted_key: ["$", "$"],
      value_dtype: "int32",
      initial_num_buckets: 4,
    });
  const [first, second] = [create(), create()];
  const keys = [
    ["a", "b"],
    ["c", "d"],
    ["e", "f"],
    ["g", "h"],
  ];
  raw.LookupTableInsertV2({ table_handle: first, keys, values: [1, 2, 3, 4], Tout: "int32" });

  const buckets = raw.LookupTableExportV2({ table_handle: first, Tkeys: "string", Tvalues: "int32" });
  raw.LookupTableImportV2({ table_handle: second, ...buckets });

  expect([...buckets.values.dataSync()]).toEqual([3, 0, 4, 0, 0, 1, 0, 2]);
  expect(raw.LookupTableSizeV2({ table_handle: second }).item()).toBe(4n);
  expect(raw.LookupTableFindV2({ table_handle: second, keys, default_value: 0, Tout: "int32" }).arraySync()).toEqual([
    1, 2, 3, 4,
  ]);
  expectStatus(
    () => raw.LookupTableRemoveV2({ table_handle: second, keys: ["", ""] }),
    "INVALID_ARGUMENT",
    /empty_key/,
  );
});

test("the shape of what is found is known while tracing", () => {
  const table = new tf.lookup.MutableHashTable("string", "float32", [0, 0, 0]);
  let shape: tf.PartialShape = null;
  const find = tf.function(
    (keys: tf.Tensor<"string">) => {
      shape = table.lookup(keys).staticShape;
    },
    { inputSignature: [new tf.TensorSpec([null], "string")] },
  );

  find(tf.tensor(["a"]));

  expect(shape).toEqual([-1, 3]);
});
