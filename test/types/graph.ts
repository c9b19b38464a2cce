// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const graph = new tf.Graph();
const x = graph.placeholder("int32", { shape: [null] });
const built = tf.withGraph(graph, () => ({ total: tf.reduceSum(x), flags: [tf.greater(x, 0)], label: "sum" }));
expectTypeOf(built.total).toEqualTypeOf<tf.SymbolicTensor<"int32">>();
expectTypeOf(built.label).toEqualTypeOf<string>();

const session = new tf.Session(graph);
const results = await session.run({ total: built.total, more: [built.flags[0], "x:0", x.operation] });
expectTypeOf(results.total.dtype).toEqualTypeOf<"int32">();
expectTypeOf(results.more[0].dtype).toEqualTypeOf<"bool">();
expectTypeOf(results.more[2]).toEqualTypeOf<null>();
expectTypeOf(tf.exportGraphDef(graph)).toEqualTypeOf<Uint8Array>();
expectTypeOf(tf.exportGraphDef(graph, { format: "text" })).toEqualTypeOf<string>();

// @ts-expect-error dtypes are not mixed
tf.add(x, graph.placeholder("float32"));
// @ts-expect-error a number names nothing
session.runSync(3);
// @ts-expect-error a blocking run cannot see a signal fire
session.runSync(x, { signal: new AbortController().signal });
