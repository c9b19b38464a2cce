// The optimizers' steps on TF1's reference variables.

import { getOp } from "../../core/dispatch.ts";
import { type DefinedOp, defineOp } from "../define.ts";
import "./regularized.ts";
import "./training.ts";
import { resourceTwins, update } from "./twins.ts";

const ROW_OPTIMIZERS =
  "Momentum Adagrad AdagradV2 AdagradDA Adadelta RMSProp CenteredRMSProp Ftrl FtrlV2 ProximalAdagrad ProximalGradientDescent".split(
    " ",
  );
const STEPS = [
  ...["GradientDescent", "Adam", "AdaMax", ...ROW_OPTIMIZERS].map((optimizer) => `Apply${optimizer}`),
  ...ROW_OPTIMIZERS.map((optimizer) => `SparseApply${optimizer}`),
];

for (const name of STEPS) {
  const twin = getOp(`Resource${name}`) as DefinedOp;
  const inputs = Object.entries(twin.definition.inputs).map(([key, type]) => [
    key,
    type === "resource" ? "ref(T)" : type,
  ]);
  resourceTwins.set(name, twin);
  defineOp(name, {
    ...update,
    inputs: Object.fromEntries(inputs) as { var: "ref(T)" },
    outputs: { out: "ref(T)" },
    attrs: twin.attrs,
    shape: (given) => given.var.shape,
  });
}
