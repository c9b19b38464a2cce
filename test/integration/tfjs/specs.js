// Runs tfjs-core's own specs on the back end, and writes the outcome to a file. The test bundles this file.

import "./jasmine.cjs";
import "@tensorflow/tfjs-core/dist/index.js";
import "@tensorflow/tfjs-core/dist/public/chained_ops/register_all_chained_ops.js";
import "@tensorflow/tfjs-core/dist/register_all_gradients.js";
import "../../../src/tfjs/index.ts";
import { setTestEnvs } from "@tensorflow/tfjs-core/dist/jasmine_util.js";

setTestEnvs([{ name: "tensorloom", backendName: "tensorloom", flags: {}, isDataSync: true }]);
require("@tensorflow/tfjs-core/dist/tests.js");

const outcome = { total: 0, passed: 0, skipped: 0, failed: {} };
const environment = jasmine.getEnv();
environment.configure({ random: false });
environment.addReporter({
  specDone({ status, fullName, failedExpectations }) {
    outcome.total++;
    if (status === "pending") outcome.skipped++;
    if (status === "passed") outcome.passed++;
    if (status === "failed") outcome.failed[fullName.replace(" tensorloom {}", "")] = failedExpectations[0].message;
  },
  jasmineDone: () => require("node:fs").writeFileSync(process.argv[2], JSON.stringify(outcome)),
});
environment.execute();
