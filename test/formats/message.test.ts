import { create, equals, fromBinary, toBinary } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { runNow } from "../../src/core/suspension.ts";
import { decodeInSteps } from "../../src/formats/message.ts";
import { SavedModelSchema } from "../../src/formats/protos/saved_model_pb.ts";
import { expectStatus } from "../support/expect.ts";

const nodes = (count: number) =>
  Array.from({ length: count }, (_, i) => ({ name: `n${i}`.padEnd(i % 300), input: ["a"] }));

function modelBytes(outer: number, functions: readonly number[]): Uint8Array {
  const library = { function: functions.map((count) => ({ nodeDef: nodes(count), ret: { y: `n${count}` } })) };
  const metaGraphs = [{ graphDef: { node: nodes(outer), library }, signatureDef: { s: { methodName: "m" } } }];
  return toBinary(SavedModelSchema, create(SavedModelSchema, { metaGraphs }));
}

test("decoding in steps gives the library's message, also where two messages are joined", () => {
  const models = fc.tuple(fc.nat(400), fc.array(fc.nat(400), { maxLength: 3 }));
  const agrees = fc.property(fc.array(models, { maxLength: 2 }), (parts) => {
    const bytes = Buffer.concat(parts.map((sizes) => modelBytes(...sizes)));
    return equals(
      SavedModelSchema,
      runNow(decodeInSteps(SavedModelSchema, bytes)),
      fromBinary(SavedModelSchema, bytes),
    );
  });
  fc.assert(agrees, { seed: 1, numRuns: 30 });
});

test("it pauses within a large function, and refuses a message that is cut short", () => {
  const bytes = modelBytes(0, [4000]);
  expect([...decodeInSteps(SavedModelSchema, bytes)].length).toBeGreaterThan(bytes.length / 2 ** 15);
  expectStatus(() => runNow(decodeInSteps(SavedModelSchema, bytes.subarray(0, -1))), "INVALID_ARGUMENT", /SavedModel/);
});
