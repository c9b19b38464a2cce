// Gather and scatter of rows.

import type { ReduceOp } from "../../../compiler/primitives.ts";
import { peelView, type Value } from "../../../compiler/value.ts";
import { applyOp } from "./formulas.ts";
import { lanesFor, ShaderOperand } from "./operands.ts";
import { type Dispatch, Shader, scratch } from "./shader.ts";

export function gatherLaunches(value: Value): Dispatch[] {
  const [table, { source, view }] = [value.sources[0], peelView(value.sources[1])];
  const [outer, count, inner] = value.shape;
  const shader = new Shader(value);
  const indices = new ShaderOperand(shader, { value: source, view });
  const lanes = lanesFor(inner);
  const width = shader.uniform(inner);
  const copy =
    lanes === 4
      ? shader.storeQuad("index", shader.loadQuad(table, "at"))
      : `${shader.targetWord("index")} = ${shader.loadWord(table, "at")};`;
  const body = `
    let index = item * ${lanes};
    let row = index / ${width};
    let picked = ${indices.read(indices.start, 0, "row", 1)};
    let at = (row / ${shader.uniform(count)} * ${shader.uniform(table.shape[1])} + picked) * ${width} + index % ${width};
    ${copy}`;
  return shader.forEach(`gather ${outer * count} rows of ${inner}`, value.size / lanes, body);
}

/** Runs of this many indices are sorted by counting, and then merged in pairs. */
const FIRST_RUN = 256;

/** Each thread counts the indices of its run that come before its own. */
function sortRuns(indices: Value, sorted: Value): Dispatch[] {
  const shader = new Shader(sorted);
  const body = `
    let own = ${shader.loadWord(indices, "item")};
    let start = item - item % ${FIRST_RUN};
    var rank = start;
    for (var other = start; other < min(start + ${FIRST_RUN}, ${shader.uniform(indices.size)}); other++) {
      let index = ${shader.loadWord(indices, "other")};
      rank += u32(index < own || (index == own && other < item));
    }
    ${shader.targetWord("rank")} = item;`;
  return shader.forEach(`sort ${indices.size} indices`, indices.size, body);
}

/** Each thread finds by bisection how many of the neighbouring run come before its own index. */
function mergeRuns(indices: Value, runs: Value, length: number, merged: Value): Dispatch[] {
  const shader = new Shader(merged);
  const [run, count] = [shader.uniform(length), shader.uniform(indices.size)];
  const indexAt = (slot: string): string => shader.loadWord(indices, shader.loadWord(runs, slot));
  const body = `
    let own = ${indexAt("item")};
    let isSecond = (item & ${run}) != 0;
    let start = min((item ^ ${run}) & ~(${run} - 1), ${count});
    var low = start;
    var high = min(start + ${run}, ${count});
    while (low < high) {
      let middle = low + (high - low) / 2;
      let index = ${indexAt("middle")};
      if (index < own || (index == own && isSecond)) { low = middle + 1; } else { high = middle; }
    }
    ${shader.targetWord(`(item & ~${run}) + low - start`)} = ${shader.loadWord(runs, "item")};`;
  return shader.forEach(`sort ${indices.size} indices`, indices.size, body);
}

/**
 * The updates are put in order of their rows by a stable sort. Then one thread takes all of an element's updates,
 * in the order in which they were given, so there are no atomics and the result is the CPU's.
 */
export function scatterLaunches(value: Value, op: ReduceOp | "replace"): Dispatch[] {
  const [, indices, updates] = value.sources;
  const [rows, inner] = value.shape;
  let order = scratch(indices.size);
  const launches = sortRuns(indices, order);
  for (let length = FIRST_RUN; length < indices.size; length *= 2) {
    const merged = scratch(indices.size);
    launches.push(...mergeRuns(indices, order, length, merged));
    order = merged;
  }

  const shader = new Shader(value);
  const width = shader.uniform(inner);
  const rowAt = (slot: string): string => shader.loadWord(indices, shader.loadWord(order, slot));
  const element = shader.targetWord(`row * ${width} + column`);
  const body = `
    let first = item / ${width};
    let column = item % ${width};
    let row = ${rowAt("first")};
    if (row >= ${shader.uniform(rows)} || (first > 0 && ${rowAt("first - 1")} == row)) { return; }
    var total = ${element};
    for (var slot = first; slot < ${shader.uniform(indices.size)} && ${rowAt("slot")} == row; slot++) {
      let update = ${shader.loadWord(updates, `${shader.loadWord(order, "slot")} * ${width} + column`)};
      total = ${op === "replace" ? "update" : applyOp(op, value.dtype, "total", "update")};
    }
    ${element} = total;`;
  return [...launches, ...shader.forEach(`scatter ${indices.size} rows of ${inner}: ${op}`, updates.size, body)];
}
