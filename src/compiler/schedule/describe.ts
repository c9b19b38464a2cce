// Kernels as text, for people who want to see what the compiler did.

import { indicesUpTo } from "../../core/shape.ts";
import type { Formula } from "../templates/formula.ts";
import { groupOf } from "../templates/micro-kernel.ts";
import type { StageSpec } from "../templates/rowwise.ts";
import type { KernelSequence, Schedule, ScheduledKernel } from "./schedule.ts";

const MAX_TEXT = 400;

export function formulaText(formula: Formula, total: string): string {
  const texts: string[] = [];
  for (const term of formula) {
    if (term.op === "operand") texts.push(`x${term.index}`);
    else if (term.op === "parameter") texts.push("c");
    else if (term.op === "count") texts.push(`${term.count}`);
    else if (term.op === "total") texts.push(total);
    else if (term.op === "store") {
      texts.push(`x${term.index} = ${texts[term.args[0]]}`);
      texts[term.args[0]] = `x${term.index}`;
    } else texts.push(`${term.op === "cast" ? term.dtype : term.op}(${term.args.map((arg) => texts[arg]).join(", ")})`);
    if (texts[texts.length - 1].length > MAX_TEXT) texts[texts.length - 1] = `${term.op}(...)`;
  }
  return texts.filter((_, i) => formula[i].op === "store" || i === texts.length - 1).join("; ");
}

const REDUCTIONS = { add: "sum", mul: "product", min: "least", max: "greatest" };

function stageText(stage: StageSpec): string {
  if (stage.kind === "random") return "philox";
  if (stage.kind === "product") return stage.sumsRows ? "transposed gemm" : "gemm";
  const textOf = (term: number): string => formulaText(stage.formula.slice(0, term + 1), "");
  const totals = stage.reductions.map(({ op, term }) => `${REDUCTIONS[op]}(${textOf(term)})`);
  return [...stage.stores.map(({ term }) => textOf(term)), ...totals].join("; ");
}

/** One line: the template, its sizes, and its formula, in which `x0` is an operand and `c` a constant. */
export function describeStep(
  { parameters }: KernelSequence,
  { spec, kernel, parameterOffset, units }: ScheduledKernel,
): string {
  const read = (name: string): number => parameters[parameterOffset + kernel.parameters.indexOf(name)];
  switch (spec.template) {
    case "gemm": {
      const batch = units / read("rowBlocks") / read("columnBlocks");
      const depth = read("depth") * spec.depthRun * groupOf(spec.stored);
      const [a, b] = [spec.stored.a, spec.stored.packing ?? spec.stored.b].map((form) =>
        form === spec.dtype ? "" : `${form} `,
      );
      const sizes = `${a}${read("rows")}x${depth} by ${b}${depth}x${read("columns")}`;
      return `gemm ${batch > 1 ? `${batch} of ` : ""}${sizes}: ${formulaText(spec.formula, "product")}`;
    }
    case "loops": {
      const { reduction } = spec;
      const kept = indicesUpTo(spec.rank)
        .map((axis) => read(`size${axis}`))
        .join("x");
      if (!reduction) return `map ${kept}: ${formulaText(spec.formula, "")}`;
      const lengths = reduction.lengths.map((length, axis) => length ?? read(`length${axis}`)).join("x");
      const total = `${REDUCTIONS[reduction.op]}(${formulaText(reduction.formula, "")})`;
      return `reduce ${kept} over ${lengths}: ${formulaText(spec.formula, total)}`;
    }
    case "rowwise": {
      const sizes = `${read("blocks") / read("rowBlocks")}x${read("rows")} of ${read("columns")}`;
      return `rows ${sizes}: ${spec.stages.map(stageText).join(" | ")}`;
    }
    case "gather":
      return `gather ${units} rows of ${read("inner")}${spec.formula.length > 1 ? `: ${formulaText(spec.formula, "")}` : ""}`;
    case "scatter":
      return `scatter ${read("count")} rows of ${read("inner")}: ${spec.op}`;
    case "transform": {
      const [from, to] = [spec.matrix[0].length, spec.matrix.length];
      return `transform ${units}x${read("channels")} squares of ${from} to ${to}`;
    }
    case "custom":
      return `${spec.name}: ${units} units`;
    case "philox":
      return `philox ${4 * units}`;
  }
}

/** A line for each kernel. Those that run only when a weight has changed start with "once". */
export function describeSchedule(schedule: Schedule): string {
  const lines = (schedule: KernelSequence | undefined): string[] =>
    schedule?.steps.filter(({ units }) => units > 0).map((step) => describeStep(schedule, step)) ?? [];
  return [
    ...lines(schedule.prepacking?.scheduleFor(indicesUpTo(schedule.prepacking.cacheKeys.length)).now()).map(
      (line) => `once ${line}`,
    ),
    ...lines(schedule),
  ].join("\n");
}
