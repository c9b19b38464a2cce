// Turns a specialization into a plan, which knows nothing of graphs.

import type { FunctionRef } from "../../core/attrs.ts";
import { accessOf } from "../../plan/accesses.ts";
import type { Plan, PlanStep } from "../../plan/plan.ts";
import { graphOf } from "../control-flow/functions.ts";
import { atNode } from "../origins.ts";
import { placeOf } from "../placement.ts";
import { type Compile, plannedLoop } from "./iterations.ts";
import type { SingleStep } from "./specialization.ts";
import type { KeptSpecialization } from "./specializations.ts";
import type { Layout } from "./tasks.ts";

function nodeStep({ operation: node, shapes, inputs, outputs, releases }: SingleStep, compile: Compile): PlanStep {
  const { op, attrs } = node;
  const step = {
    node,
    shapes,
    inputs,
    outputs,
    releases,
    place: placeOf(node),
    locate: (error: unknown) => atNode(error, node),
  };
  // A node whose shapes were not inferred may have a fault that only its op can report.
  const control = outputs.length > 0 && !shapes.includes(null) ? op.definition.control : undefined;
  const graphAt = (name: string) => graphOf(attrs[name] as FunctionRef);
  if (!control) return { ...step, kind: "host", access: accessOf(node, shapes) };
  if (control === "loop")
    return { ...step, kind: "loop", loop: () => plannedLoop(graphAt("cond"), graphAt("body"), compile) };
  const branches =
    control === "index" ? (attrs.branches as FunctionRef[]).map(graphOf) : ["then_branch", "else_branch"].map(graphAt);
  return { ...step, kind: "branch", selector: control, branches: branches.map((branch) => () => compile(branch)) };
}

/** A step that no symbolic size reaches is one object in all the instances of a template. */
const nodeSteps = new WeakMap<SingleStep, PlanStep>();

export function planOf(specialization: KeptSpecialization, layout: Layout, compile: Compile): Plan {
  const { constants, copies, remaining, source: template, plan } = specialization;
  if (plan) return plan;
  const steps = specialization.steps.map((step): PlanStep => {
    if (!("segment" in step))
      return nodeSteps.get(step) ?? (nodeSteps.set(step, nodeStep(step, compile)).get(step) as PlanStep);
    const { segment, inputs, outputs, releases } = step;
    return { kind: "launch", computation: segment, inputs, outputs, releases };
  });
  specialization.plan = { template, constants, steps, copies, outputs: remaining ? undefined : layout.outputs };
  return specialization.plan;
}
