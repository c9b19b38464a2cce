// The API report holds every declaration that the package's exports lead to, and CI checks that it is current.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { root } from "../support/process.ts";

const report = readFileSync(join(root, "api/tensorloom.api.md"), "utf8");
const namesIn = (pattern: RegExp): string[] => Array.from(report.matchAll(pattern), ([, name]) => name);

const declared = namesIn(/^(?:export )?(?:abstract )?(?:class|interface|type) (\w+?)(?:_\d+)?\b/gm);
/** At the top level, or in the list of a namespace. */
const exported = namesIn(/^(?:export (?:abstract )?(?:class|interface|type) | {8}(?:\w+ as )?(?=\w+,?$))(\w+)/gm);

test("no public type leads to the library's internals", () => {
  expect(declared).toEqual(expect.arrayContaining(["Tensor", "Dense", "Dataset"]));
  const internals = ["Schema", "Serialized", "Handle", "Content", "Storage", "HostTensor", "Op", "Handler", "Stage"];
  expect(internals.filter((name) => declared.includes(name))).toEqual([]);
});

test("helper types and base classes cannot be imported", () => {
  expect(exported).toEqual(expect.arrayContaining(["Tensor", "Dense", "LayerOptions"]));
  const helpers = ["Serializable", "SerializableClass", "Each", "Receiver", "ImpliedDType", "Zipped", "Pooling"];
  expect(helpers.filter((name) => !declared.includes(name) || exported.includes(name))).toEqual([]);
});

test("the only abstract Keras classes that can be imported are those that users extend", () => {
  const { layers, losses, metrics, optimizers, initializers, regularizers, constraints } = tf.keras;
  const available = {
    ...tf.keras,
    ...layers,
    ...losses,
    ...metrics,
    ...optimizers,
    ...initializers,
    ...regularizers,
    ...constraints,
  };
  const abstract = new Set(namesIn(/^abstract class (\w+?)(?:_\d+)?\b/gm).filter((name) => name in available));
  expect([...abstract].sort().join(" ")).toBe(
    "BaseLayer Constraint Initializer Layer Loss Metric Model Optimizer RNNCell Regularizer",
  );
});
