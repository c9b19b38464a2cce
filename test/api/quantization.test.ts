import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const { quantization } = tf;

// Each range here has the whole numbers from -8 to 7 as its levels.
testEveryMode("values snap to the nearest level, at a large odd size", (run) => {
  const x = seededTensor([3001, 7], 1, { low: -12, high: 12 });
  const expected = x.dataSync().map((value) => Math.round(Math.min(Math.max(value, -8), 7)));
  const [lows, highs, options] = [new Array(7).fill(-8), new Array(7).fill(7), { numBits: 4 }];
  const results = run(
    (input) => [
      quantization.fakeQuantWithMinMaxArgs(input, { min: -8, max: 7, ...options }),
      quantization.fakeQuantWithMinMaxVars(input, -8, 7, options),
      quantization.fakeQuantWithMinMaxVarsPerChannel(input, lows, highs, options),
      quantization.quantizeAndDequantizeV2(input, lows, highs, { ...options, rangeGiven: true, axis: -1 }),
    ],
    x,
  );
  for (const result of results) expectClose(result, expected, { rtol: 0, atol: 0 });
});
