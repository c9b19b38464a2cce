// A traced function is a GraphDef only as long as our ops are declared exactly as TensorFlow's are.

import { beforeAll, expect, test } from "vitest";
import type { AttrSpec } from "../../src/core/attrs.ts";
import { registeredOps } from "../../src/core/dispatch.ts";
import { isDType } from "../../src/core/dtypes.ts";
import { Tensor } from "../../src/index.ts";
import type { DefinedOp } from "../../src/ops/define.ts";
import { runPython } from "../support/python.ts";

interface Signature {
  readonly inputs: readonly (readonly string[])[];
  readonly outputs: readonly (readonly string[])[];
  readonly attrs: Readonly<Record<string, AttrSpec>>;
}

const ops = registeredOps() as DefinedOp[];
let theirs: Record<string, Signature>;

beforeAll(async () => {
  const names = ops.map(({ name }) => name);
  theirs = JSON.parse(await runPython(new URL("signatures.py", import.meta.url), names));
}, 300_000);

/** An attribute in a form in which equal declarations are equal. */
function canonicalAttr({ kind, list, default: fallback, allowed, minimum }: AttrSpec) {
  const canonicalValue = (value: unknown) => {
    if (value instanceof Tensor) return { dtype: value.dtype, values: value.arraySync() };
    return kind === "int" ? String(value) : kind === "float" ? Number(value) : value;
  };
  return {
    kind,
    list,
    default:
      fallback === undefined
        ? undefined
        : list
          ? (fallback as unknown[]).map(canonicalValue)
          : canonicalValue(fallback),
    // We have no 8-bit floats and no 4-bit integers.
    allowed: allowed && [...new Set(allowed)].filter((value) => kind !== "type" || isDType(value)).sort(),
    minimum: list ? (minimum ?? 0) : minimum,
  };
}

const canonical = ({ inputs, outputs, attrs }: Signature) => ({
  inputs,
  outputs,
  attrs: Object.fromEntries(Object.entries(attrs).map(([name, spec]) => [name, canonicalAttr(spec)])),
});

for (const { name, definition } of ops) {
  test(`${name} has TensorFlow's signature`, () => {
    const ours = {
      inputs: Object.entries(definition.inputs),
      outputs: Object.entries(definition.outputs),
      attrs: definition.attrs,
    };

    expect(theirs[name], "TensorFlow has no op of this name").toBeDefined();
    expect(canonical(ours)).toEqual(canonical(theirs[name]));
  });
}
