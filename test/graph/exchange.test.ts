import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }';
const node = (name: string, op: string, inputs: string[], more = FLOAT): string =>
  `node { name: "${name}" op: "${op}" ${inputs.map((input) => `input: "${input}"`).join(" ")} ${more} }\n`;
const X = node("x", "Placeholder", [], 'attr { key: "dtype" value { type: DT_FLOAT } }');

const run = (graph: tf.Graph, fetch: string, feeds: tf.Feeds = { x: 3 }) =>
  new tf.Session(graph).runSync(fetch, { feeds }).arraySync();

/** A function of one float, whose body is `nodes` and which returns `result`. */
const library = (name: string, nodes: string, result: string): string => `
  function {
    signature { name: "${name}" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
    ${nodes.replaceAll("node {", "node_def {")}
    ret { key: "b" value: "${result}" }
  }`;

function graphWithFunctions(): tf.Graph {
  const graph = new tf.Graph();
  const x = graph.placeholder("float32", { name: "x" });
  const square = tf.graphToFunction(graph, {
    name: "square",
    inputs: [x],
    outputs: [tf.withGraph(graph, () => tf.square(x))],
  });
  const outputs = tf.withGraph(graph, () => square.call(...square.call(x)));
  const fourth = tf.graphToFunction(graph, { name: "fourth", inputs: [x], outputs });
  const target = new tf.Graph();
  const input = target.placeholder("float32", { name: "x" });
  target.addOperation("AddV2", [tf.withGraph(target, () => fourth.call(input)[0]), 1], { name: "y" });
  return target;
}

describe("import", () => {
  test("takes nodes in any order, and fills in default attributes", () => {
    const graph = tf.importGraphDef(node("y", "LeakyRelu", ["minus", "^x"]) + node("minus", "Neg", ["x:0"]) + X);
    expect(graph.getOperation("y").getAttr("alpha")).toBe(Math.fround(0.2));
    expect(run(graph, "y", { x: 5 })).toBe(-1);
  });

  test("joins a graph through a prefix and an input map", () => {
    const def = X + node("y", "Square", ["x"]);
    const graph = tf.importGraphDef(def);
    tf.importGraphDef(def, { graph, prefix: "again", inputMap: { x: graph.getTensor("y") } });
    expect(run(graph, "again/y")).toBe(81);
    const join = (inputMap: tf.ImportGraphDefOptions["inputMap"]) => () =>
      tf.importGraphDef(def, { graph, prefix: "third", inputMap });
    expectStatus(() => tf.importGraphDef(def, { graph }), "INVALID_ARGUMENT", /already has a node named x/);
    expectStatus(join({ z: graph.getTensor("y") }), "INVALID_ARGUMENT", /"z".*no such node/);
    expectStatus(join({ x: graph.placeholder("int32") }), "INVALID_ARGUMENT", /Node y.*int32/);
    expectStatus(join({ x: tf.tensor(1) }), "INVALID_ARGUMENT", /not a tensor of this graph/);
    expect(graph.findOperation("third/x")).toBeUndefined();
  });

  test.each([
    ["a cycle", node("a", "Neg", ["b"]) + node("b", "Neg", ["a"]), /cycle: a needs b needs a/],
    ["a missing input", node("a", "Neg", ["gone"]), /Node a.*"gone"/],
    ["a missing control input", X + node("a", "Neg", ["x", "^gone"]), /Node a.*"gone"/],
    ["a missing output", X + node("a", "Neg", ["x:1"]), /Node a.*x:1/],
    ["too few inputs", X + node("a", "Mul", ["x"]), /Node a.*takes 2 inputs/],
    ["a missing attribute", X + node("a", "Neg", ["x"], ""), /Node a.*attribute T/],
    [
      "an attribute of another kind",
      X + node("a", "Neg", ["x"], 'attr { key: "T" value { i: 1 } }'),
      /Node a.*must be type/,
    ],
    ["a huge count", X + node("a", "Unpack", ["x"], `${FLOAT} attr { key: "num" value { i: 2000000000 } }`), /limit/],
    ["two nodes of one name", X + X, /Two nodes/],
    ["a later version", "versions { min_consumer: 99999 }", /may not be read/],
    ["text that is no GraphDef", "node {", /not a GraphDef/],
  ])("refuses %s", (_, def, message) => {
    expectStatus(() => tf.importGraphDef(def), "INVALID_ARGUMENT", message);
  });

  test("lists all unsupported ops that a run needs, and is not harmed by others", () => {
    const graph = tf.importGraphDef(
      X +
        node("a", "Frobnicate", ["x"]) +
        node("b", "inner", ["a:1"], "") +
        node("c", "Neg", ["b"]) +
        node("d", "Unreachable", ["x"]) +
        node("e", "Neg", ["x"], 'attr { key: "T" value { type: DT_INT4 } }') +
        node("fine", "Neg", ["x"]) +
        `library { ${library("inner", node("n", "Twiddle", ["a"]), "n:out:0")} }`,
    );
    expectStatus(() => run(graph, "c"), "UNIMPLEMENTED", /: Frobnicate \(node a\), Twiddle \(node n\)\.$/);
    expectStatus(() => run(graph, "e"), "UNIMPLEMENTED", /node e.*DT_INT4/);
    expect([run(graph, "fine"), run(graph, "c", { b: 2 })]).toEqual([-3, -2]);
    expect(tf.importGraphDef(tf.exportGraphDef(graph)).toString()).toBe(graph.toString());
  });

  test("leaves a shape that does not fit to the run that needs it", () => {
    const vector = (size: number) =>
      `attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: ${size} } } float_val: 1 } } }`;
    const graph = tf.importGraphDef(
      node("two", "Const", [], vector(2)) +
        node("three", "Const", [], vector(3)) +
        node("sum", "AddV2", ["two", "three"]),
    );
    expect(run(graph, "two", {})).toEqual([1, 1]);
    expectStatus(() => run(graph, "sum", {}), "INVALID_ARGUMENT", /cannot be broadcast.*node sum/);
    expectStatus(() => tf.inferShapes(graph), "INVALID_ARGUMENT", /Node sum/);
  });

  test("refuses to differentiate through a custom gradient that the file lacks", () => {
    const attrs = `attr { key: "T" value { list { type: DT_FLOAT } } }
      attr { key: "_gradient_op_type" value { s: "CustomGradient-7" } }`;
    const graph = tf.importGraphDef(X + node("y", "IdentityN", ["x"], attrs));
    expectStatus(
      () => tf.gradients(graph.getTensor("y"), [graph.getTensor("x")]),
      "NOT_FOUND",
      /Node y.*custom gradient/,
    );

    const fn = tf.graphToFunction(graph, {
      name: "f",
      inputs: [graph.getTensor("x")],
      outputs: [graph.getTensor("y")],
    });
    expectStatus(() => tf.grad((x) => fn.call(x)[0])(1), "NOT_FOUND", /Node y.*CustomGradient-7/);
  });

  test("reads each function once, however deeply calls nest and whatever is wrong with them", () => {
    const calls = (callee: string) => node("p", callee, ["a"], "") + node("q", callee, ["p:b:0"], "");
    const nested = (more: string) =>
      Array.from({ length: 2000 }, (_, i) =>
        library(`f${i}`, (i ? calls(`f${i - 1}`) : node("q", "Neg", ["a"])) + more, i ? "q:b:0" : "q:y:0"),
      ).join("");
    const def = (more: string) =>
      `${X + node("y", "f1999", ["x"], "") + node("z", "f1", ["x"], "")}library { ${nested(more)} }`;
    expect(run(tf.importGraphDef(def("")), "z")).toBe(3);
    const faulty = tf.importGraphDef(def('control_ret { key: "c" value: "gone" }'));
    expectStatus(() => run(faulty, "y"), "INVALID_ARGUMENT", /Function f1999.*"gone"/);
  });

  test("takes a chain that is longer than the stack is deep", () => {
    const links = Array.from({ length: 20_000 }, (_, i) => node(`n${i + 1}`, "Neg", [i ? `n${i}` : "x"]));
    const graph = tf.importGraphDef(links.reverse().join("") + X);
    expect(run(graph, "n20000", { n19997: 2 })).toBe(-2);
  });

  test("ends in a result or a status error, whatever the damage", () => {
    const bytes = tf.exportGraphDef(graphWithFunctions());
    const damage = fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const survives = fc.property(damage, (changes) => {
      const damaged = bytes.slice();
      for (const [at, byte] of changes) damaged[at] = byte;
      try {
        const graph = tf.importGraphDef(damaged);
        tf.exportGraphDef(graph);
        run(graph, "y");
      } catch (error) {
        if (!(error instanceof tf.StatusError)) throw error;
      }
    });
    fc.assert(survives, { seed: 1, numRuns: 1000 });
  });
});

describe("export", () => {
  test.each(["binary", "text"] as const)("as %s has the functions, and is stable", (format) => {
    const write = (graph: tf.Graph) =>
      format === "text" ? tf.exportGraphDef(graph, { format }) : tf.exportGraphDef(graph);
    const def = write(graphWithFunctions());
    const graph = tf.importGraphDef(def);
    expect(graph.functions.map(({ name }) => name).sort()).toEqual(["fourth", "square"]);
    expect(run(graph, "y")).toBe(82);
    expect(tf.exportGraphDef(graph).length).toBe(tf.exportGraphDef(graphWithFunctions()).length);
  });

  test("keeps unknown fields, undeclared attributes and binary strings", () => {
    // Field 99, holding "kept".
    const unknown = [0x9a, 0x06, 4, ...Buffer.from("kept")];
    const nodeDef = [0x0a, 1, 0x6e, 0x12, 4, ...Buffer.from("NoOp"), ...unknown];
    const written = Buffer.from(
      tf.exportGraphDef(tf.importGraphDef(Uint8Array.of(0x0a, nodeDef.length, ...nodeDef, ...unknown))),
    );
    expect(written.toString("latin1").match(/kept/g)).toHaveLength(2);

    const more = `${FLOAT} attr { key: "_note" value { list { i: [1, 2] } } } attr { key: "message" value { s: "a\\202\\377" } }`;
    const graph = tf.importGraphDef(tf.exportGraphDef(tf.importGraphDef(X + node("y", "CheckNumerics", ["x"], more))));
    expect(graph.getOperation("y").getAttr("_note")).toEqual([1, 2]);
    expect(Buffer.from(tf.exportGraphDef(graph)).includes(Uint8Array.of(0x12, 3, 0x61, 0x82, 0xff))).toBe(true);
  });
});

describe("functions", () => {
  test("go to FunctionDefs and back, with their library", () => {
    const { functions } = graphWithFunctions();
    const bytes = tf.exportFunctionDef(functions.find(({ name }) => name === "fourth")!);
    expect(tf.importFunctionDef(bytes, { library: functions }).call([1, 2])[0].arraySync()).toEqual([1, 16]);
    expectStatus(() => tf.importFunctionDef(bytes).call(1), "UNIMPLEMENTED", /no function named "square"/);
  });

  test("have gradients, under a tape and in a graph", () => {
    const graph = graphWithFunctions();
    const fourth = graph.functions.find(({ name }) => name === "fourth")!;
    const square = graph.functions.find(({ name }) => name === "square")!;
    expect(
      [fourth, square].map((fn) =>
        tf
          .grad(tf.grad((x) => fn.call(x)[0]))(3)
          .item(),
      ),
    ).toEqual([108, 2]);
    const [slope] = tf.gradients(graph.getTensor("y"), [graph.getTensor("x")]);
    expect(run(graph, slope!.name)).toBe(108);
  });

  test("run their control outputs, and no other effect", () => {
    const graph = new tf.Graph();
    const [handle, step] = [graph.placeholder("resource"), graph.placeholder("float32")];
    const add = graph.addOperation("AssignAddVariableOp", [handle, step]);
    graph.addOperation("AssignVariableOp", [handle, 100]);
    const fn = tf.graphToFunction(graph, {
      name: "bump",
      inputs: [handle, step],
      outputs: [step],
      controlOutputs: [add],
    });
    const total = new tf.Variable(1);
    expect(tf.importFunctionDef(tf.exportFunctionDef(fn)).call(total.handle, 2)[0].item()).toBe(2);
    expect(total.item()).toBe(3);
  });

  test("have hashed names that follow their definitions", () => {
    const nameOf = (type: string): string => {
      const graph = new tf.Graph();
      const x = graph.placeholder("float32");
      const { outputs } = graph.addOperation(type, [x], { name: "y" });
      return tf.graphToFunction(graph, { name: "f", inputs: [x], outputs, appendHash: true }).name;
    };
    expect(nameOf("Exp")).toMatch(/^f_\w{8,}$/);
    expect(nameOf("Exp")).toBe(nameOf("Exp"));
    expect(nameOf("Exp")).not.toBe(nameOf("Log"));
  });

  test("may have the name of one that they call", () => {
    const graph = new tf.Graph();
    const x = graph.placeholder("float32");
    const inner = tf.graphToFunction(graph, {
      name: "f",
      inputs: [x],
      outputs: [tf.withGraph(graph, () => tf.square(x))],
    });
    const outputs = tf.withGraph(graph, () => [tf.negative(inner.call(x)[0])]);
    expect(
      tf
        .graphToFunction(graph, { name: "f", inputs: [x], outputs })
        .call(tf.tensor(3))[0]
        .item(),
    ).toBe(-9);
  });

  test("of one name stay apart in an export", () => {
    const def = (op: string) =>
      `${X + node("y", "f", ["x"], "")}library { ${library("f", node("n", op, ["a"]), "n:y:0")} }`;
    const graph = tf.importGraphDef(def("Neg"));
    tf.importGraphDef(def("Square"), { graph, prefix: "other", inputMap: { x: graph.getTensor("x") } });
    const copy = tf.importGraphDef(tf.exportGraphDef(graph));
    expect([run(copy, "y"), run(copy, "other/y")]).toEqual([-3, 9]);
  });

  test("must have every placeholder that they need as an input", () => {
    const graph = tf.importGraphDef(X + node("y", "Neg", ["x"]));
    const define = () => tf.graphToFunction(graph, { name: "f", inputs: [], outputs: [graph.getTensor("y")] });
    expectStatus(define, "INVALID_ARGUMENT", /placeholder x/);
  });
});
