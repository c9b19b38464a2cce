import { expect, test } from "vitest";
import { saveScaler } from "../serving/support.ts";
import { runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

test.each([undefined, "wasm"])(
  "a released model finishes its calls, and gives its memory back (%s)",
  async (backend) => {
    const path = temporaryFolder();
    await saveScaler(path, 3, 2 ** 23);
    const script = `
    async function megabytes() {
      for (let i = 0; i < 3; i++) await new Promise((resolve) => setTimeout(resolve, 10, gc()));
      return process.memoryUsage().arrayBuffers / 2 ** 20;
    }
    const model = await tf.loadModel(${JSON.stringify(path)});
    const held = await megabytes();
    const call = model.run({ x: [2] });
    model.release();
    const y = await (await call).y.array();
    const freed = held - (await megabytes());
    console.log(JSON.stringify({ y, freed, later: await model.run({ x: [2] }).catch(({ code }) => code) }));`;
    const env = { TENSORLOOM_BACKEND: backend };
    const { stdout, stderr } = runProgram(process.execPath, ["--expose-gc", ...scriptArguments(script)], { env });
    expect(stderr).toBe("");
    const { freed, ...results } = JSON.parse(stdout);
    expect(results).toEqual({ y: [6], later: "FAILED_PRECONDITION" });
    expect(freed).toBeGreaterThan(30);
  },
);
