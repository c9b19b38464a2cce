import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { importGraph, importOnDemand } from "../../src/exchange/import.ts";
import { decodeMessage } from "../../src/formats/message.ts";
import { SavedModelSchema } from "../../src/formats/protos/saved_model_pb.ts";
import type { Operation } from "../../src/graph/graph.ts";
import "../../src/index.ts";

const file = readFileSync(new URL("../fixtures/models/module/saved_model.pb", import.meta.url));
const graphDef = decodeMessage(SavedModelSchema, file).metaGraphs[0].graphDef as any;

const outline = ({ name, type, inputs, controlInputs, outputs }: Operation) => ({
  name,
  type,
  inputs: [...inputs, ...controlInputs].map((input) => input.name),
  outputs: outputs.map(({ dtype, staticShape }) => [dtype, staticShape]),
});

test("nodes that are imported on demand, in any order, are those of a whole import", () => {
  const whole = importGraph(graphDef, { infersCalls: false }).graph.operations;
  const property = fc.property(fc.shuffledSubarray([...whole], { minLength: whole.length }), (order) => {
    const graph = importOnDemand(graphDef);
    expect(graph.operations).toEqual([]);
    for (const node of order) expect(outline(graph.getOperation(node.name))).toEqual(outline(node));
    expect(graph.operations).toHaveLength(whole.length);
    expect(graph.findOperation("absent")).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 10 });
});
