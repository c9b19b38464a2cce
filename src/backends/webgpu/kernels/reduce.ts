// Reductions, and with them pooling and depthwise convolution. A team of threads shares each long one, and joins
// its sums in a tree in shared memory. Teams follow from shapes alone, so every run gives the same bits.

import { laneBits } from "../../../compiler/schedule/body.ts";
import { formulaText } from "../../../compiler/schedule/describe.ts";
import { type Fused, writeOf } from "../../../compiler/schedule/fusion.ts";
import { identityOf } from "../../../compiler/value.ts";
import { applyOp, defineStore, evaluate, overLanes } from "./formulas.ts";
import { lanesFor, ShaderOperand, type ThreadWidth, typeOf } from "./operands.ts";
import { type Dispatch, repeat, Shader, THREADS } from "./shader.ts";

type Reduction = Extract<Fused, { kind: "reduce" }>;

const [KEPT, REDUCED] = [0, 1];
/** Up to this many terms, as in a window, one thread takes them all, in a loop that the compiler can unroll. */
const SHORT = 27;
/** About as many threads as keep a large GPU busy. */
const BUSY_THREADS = 32768;

const powerOfTwoUpTo = (limit: number): number => 2 ** Math.floor(Math.log2(Math.max(limit, 1)));

/** Teams that read along rows are at least 32 wide where the row allows, which makes their loads coalesce. */
function teamSize(results: number, steps: number, isAlongRows: boolean): number {
  const wanted = Math.max(BUSY_THREADS / results, isAlongRows ? 32 : 1);
  const size = powerOfTwoUpTo(Math.min(wanted, steps / 2, isAlongRows ? THREADS : 32));
  return size < 4 ? 1 : size;
}

export function reduceLaunches(kernel: Reduction): Dispatch[] {
  const { op, value, terms, store } = kernel;
  const length = value.sources[0].size / value.size;
  const isShort = length <= SHORT;
  const shader = new Shader(writeOf(kernel));
  const operands = terms.operands.map((access) => new ShaderOperand(shader, access, [value.size], isShort));

  const sizes = terms.operands.map((access) => (access.value.primitive.kind === "iota" ? 0 : access.value.size));
  const largest: ShaderOperand | undefined = operands[sizes.indexOf(Math.max(...sizes))];
  const isAlongRows = !isShort && (value.size === 1 || (largest?.isDense(REDUCED) ?? false));
  // A thread's lanes are four terms of one result, or one term of four results.
  const lanes = lanesFor(isAlongRows ? length : value.size);
  const [termLanes, resultLanes]: ThreadWidth[] = isAlongRows ? [lanes, 1] : [1, lanes];
  const results = value.size / resultLanes;
  const team = isShort ? 1 : teamSize(results, length / termLanes, isAlongRows);
  const teams = THREADS / team;

  const combine = shader.define("combine", `(a: u32, b: u32) -> u32 { return ${applyOp(op, value.dtype, "a", "b")}; }`);
  const reads = operands.map((operand, i) =>
    isAlongRows
      ? operand.read(`row${i}`, REDUCED, "term", lanes)
      : operand.read(`${operand.start} + ${operand.offset(REDUCED, "term")}`, KEPT, "kept", lanes),
  );
  const rows = operands.map((operand, i) => `let row${i} = ${operand.start} + ${operand.offset(KEPT, "kept")};`);
  const folded = `${combine}(${combine}(sum.x, sum.y), ${combine}(sum.z, sum.w))`;
  // No element of shared memory is written twice, so one barrier a level is enough.
  const tree = repeat(Math.log2(team), (level) => {
    const half = team >> (level + 1);
    return `if (member >= ${half} && member < ${2 * half}) { partials[thread] = total; }
      workgroupBarrier();
      if (member < ${half}) {
        let other = partials[thread + ${isAlongRows ? half : half * teams}];
        total = ${overLanes(combine, ["total", "other"], resultLanes)};
      }`;
  });
  const count = shader.uniform(results);
  const [first, end] = isShort ? ["0u", length] : [`member * ${termLanes}`, shader.uniform(length)];
  const body = `
    let member = thread ${isAlongRows ? `% ${team}` : `/ ${teams}`};
    let item = workgroup * ${teams} + thread ${isAlongRows ? `/ ${team}` : `% ${teams}`};
    let kept = item * ${resultLanes};
    var sum = ${typeOf(lanes)}(${shader.uniform(laneBits(Number(identityOf(op, value.dtype)), value.dtype))});
    if (item < ${count}) {
      ${isAlongRows ? rows.join("\n") : ""}
      for (var term = ${first}; term < ${end}; term += ${team * termLanes}) {
        ${evaluate(shader, terms, reads, lanes)}
        sum = ${overLanes(combine, ["sum", "value"], lanes)};
      }
    }
    var total = ${termLanes === 4 ? folded : "sum"};
    ${tree}
    if (member == 0 && item < ${count}) { ${defineStore(shader, store, resultLanes)}(kept, total); }`;

  const text = formulaText(store.formula, `${op}(${formulaText(terms.formula, "")})`);
  const partials = team > 1 ? `var<workgroup> partials: array<${typeOf(resultLanes)}, ${THREADS}>;` : "";
  return shader.finish(
    `reduce ${value.size} over ${length}: ${text}`,
    Math.ceil(results / teams),
    THREADS,
    body,
    partials,
  );
}
