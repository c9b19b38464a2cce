import { create, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { type DType, dtypes, isHandle } from "../../src/core/dtypes.ts";
import { decodeMessage } from "../../src/formats/message.ts";
import { TensorProtoSchema } from "../../src/formats/protos/tensor_pb.ts";
import {
  dtypeFromProto,
  shapeFromProto,
  shapeToProto,
  tensorFromProto,
  tensorToProto,
} from "../../src/formats/tensor-proto.ts";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

test("every dtype survives both encodings", () => {
  for (const dtype of (Object.keys(dtypes) as DType[]).filter((name) => !isHandle(name))) {
    const tensor = tf.tensor(dtype === "string" ? [["", "é", "abc"]] : [[1, 0, 1]], { dtype }).host();
    for (const encoding of ["content", "list"] as const) {
      const bytes = toBinary(TensorProtoSchema, tensorToProto(tensor, encoding));
      expect(tensorFromProto(decodeMessage(TensorProtoSchema, bytes))).toEqual(tensor);
    }
  }
});

test("partial shapes and references are understood", () => {
  for (const shape of [null, [], [2, -1]]) expect(shapeFromProto(shapeToProto(shape))).toEqual(shape);
  expect(dtypeFromProto(101)).toBe("float32");
  expectStatus(() => dtypeFromProto(24), "UNIMPLEMENTED", /FLOAT8/);
});

test("a huge shape is refused before anything is allocated", () => {
  const read = (fields: object) => () =>
    tensorFromProto(create(TensorProtoSchema, { dtype: 1, tensorShape: shapeToProto([2 ** 20, 2 ** 20]), ...fields }));
  expectStatus(read({ floatVal: [1] }), "RESOURCE_EXHAUSTED");
  expectStatus(read({ tensorContent: new Uint8Array(4) }), "INVALID_ARGUMENT");
  expectStatus(read({ dtype: 7, tensorContent: new Uint8Array(4) }), "INVALID_ARGUMENT");
});
