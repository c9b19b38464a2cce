import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const cpu = (index: number): string => `/job:localhost/replica:0/task:0/device:CPU:${index}`;

describe("device names", () => {
  test.each([
    ["", ""],
    ["CPU:0", "/device:CPU:0"],
    ["/gpu:1", "/device:GPU:1"],
    ["/device:TPU", "/device:TPU:*"],
    ["/task:3/job:worker/replica:*", "/job:worker/task:3"],
    ["/job:a/replica:1/task:2/device:XLA_CPU:3", "/job:a/replica:1/task:2/device:XLA_CPU:3"],
  ])("%j is %j", (name, canonical) => {
    expect(tf.DeviceSpec.fromString(name).toString()).toBe(canonical);
  });

  test.each(["/job:", "/job:1st", "/task:-1", "/task:x", "/device:CPU:0:0", "/machine:1"])("%s is refused", (name) => {
    expectStatus(() => tf.DeviceSpec.fromString(name), "INVALID_ARGUMENT", /not a device's name/);
  });

  test("merging lets the second win", () => {
    const [outer, inner] = ["/job:worker/task:0/device:GPU:1", "/task:2/device:CPU"].map(tf.DeviceSpec.fromString);
    expect(outer.merge(inner).toString()).toBe("/job:worker/task:2/device:CPU:1");
    expect([outer.isCompatibleWith(inner), outer.isCompatibleWith({ job: "worker" })]).toEqual([false, true]);
  });
});

describe("eager scopes", () => {
  test("choose among logical devices, softly unless that is turned off", () => {
    tf.config.deviceCount = 2;
    expect(tf.listDevices().slice(0, 2)).toEqual([cpu(0), cpu(1)]);
    expect(tf.device("CPU:1", () => tf.device("/job:localhost", tf.currentDevice))).toBe(cpu(1));
    expect([tf.device("GPU:0", tf.currentDevice), tf.currentDevice()]).toEqual([cpu(0), cpu(0)]);
    tf.config.softPlacement = false;
    expectStatus(() => tf.device("CPU:2", () => 1), "INVALID_ARGUMENT", /no device \/device:CPU:2/);
    expect(tf.currentDevice()).toBe(cpu(0));
  });

  test("a custom device sees each op, of functions and under tapes too", () => {
    const seen: string[] = [];
    const name = tf.registerDevice("/device:LOGGER:0", {
      execute(call) {
        seen.push(call.type);
        return call.type === "Neg" ? [tf.abs(call.inputs[0] as tf.Tensor<"float32">)] : call.runOnCpu();
      },
    });
    const x = tf.tensor(3);
    const tape = new tf.GradientTape();
    tape.watch(x);
    const y = tape.record(() =>
      tf.device(name, () => {
        tf.device("CPU:0", () => tf.exp(x));
        expect(tf.negative(x).item()).toBe(3);
        return tf.function((value: tf.Tensor<"float32">) => tf.square(value))(x);
      }),
    );
    expect(seen).toEqual(["Neg", "Square"]);
    expect(tf.convertToTensor(tape.gradient(y, x)!).item()).toBe(6);
    expectStatus(() => tf.registerDevice(name, { execute: () => [] }), "ALREADY_EXISTS");
    expectStatus(() => tf.withGraph(new tf.Graph(), () => tf.device(name, () => 1)), "UNIMPLEMENTED");

    const broken = tf.registerDevice("/device:BROKEN:0", { execute: () => [] });
    expectStatus(() => tf.device(broken, () => tf.exp(x)), "INVALID_ARGUMENT", /Exp.*\[float32\]/);
  });
});

describe("placement", () => {
  test("scopes merge, and colocation and resources carry a device along", () => {
    const graph = new tf.Graph();
    const attrs = { dtype: "float32", shape: [] };
    const [handle] = tf.withGraph(graph, () =>
      tf.device("/job:localhost", () =>
        tf.device("CPU:1", () => graph.addOperation("VarHandleOp", [], { attrs }).outputs),
      ),
    );
    const assign = graph.addOperation("AssignVariableOp", [handle, 1]);
    const partner = graph.addOperation("NoOp", [], { colocateWith: [assign] });
    const free = graph.addOperation("NoOp");
    expect([handle.operation.device, partner.getAttr("_class")]).toEqual([
      "/job:localhost/device:CPU:1",
      ["loc:@AssignVariableOp"],
    ]);
    const session = new tf.Session(tf.importGraphDef(tf.exportGraphDef(graph), { prefix: "p" }), { deviceCount: 2 });
    expect([assign, partner, free].map(({ name }) => session.deviceOf(`p/${name}`))).toEqual([cpu(1), cpu(1), cpu(0)]);
  });

  test("a missing device and a conflict are refused, unless placement is soft or the node is not needed", () => {
    const graph = new tf.Graph();
    const first = graph.addOperation("Neg", [1], { name: "first", device: "CPU:0" });
    graph.addOperation("Neg", [2], { name: "torn", device: "CPU:1", colocateWith: [first] });
    graph.addOperation("Neg", [3], { name: "far", device: "GPU:0" });
    graph.addOperation("Neg", [4], { name: "free" });
    const strict = new tf.Session(graph, { deviceCount: 2 });
    expectStatus(() => strict.runSync("torn"), "INVALID_ARGUMENT", /Node torn.*first/);
    expectStatus(() => strict.runSync("far"), "INVALID_ARGUMENT", /Node far.*GPU:0/);
    expect(strict.runSync("free").item()).toBe(-4);
    const soft = new tf.Session(graph, { allowSoftPlacement: true });
    expect(soft.runSync(["torn", "far"]).map((result) => result.item())).toEqual([-2, -3]);
  });
});
