import type { Architecture } from "../native/architecture.ts";
import { SYSTEM_V, WINDOWS } from "./abi.ts";
import { assemble } from "./assembler.ts";
import { emitX86 } from "./emit.ts";
import { missingFeature, type Query, readCaches, writeQuery, x86Target } from "./processor.ts";

export const x86: Architecture = {
  name: "x86",
  abi: (platform) => (platform === "win32" ? WINDOWS : SYSTEM_V),
  emit: emitX86,
  defaultTarget: () => x86Target(),
  detectTarget(load) {
    const [cpuid, xgetbv] = (["cpuid", "xgetbv"] as const).map((name) =>
      load(assemble((code) => writeQuery(code, name))),
    );
    const query: Query = (instruction, leaf, subleaf = 0) => {
      const words = new Uint32Array(4);
      ({ cpuid, xgetbv })[instruction](words, leaf, subleaf);
      return { eax: words[0], ebx: words[1], ecx: words[2], edx: words[3] };
    };
    const missing = missingFeature(query);
    if (missing) throw new Error(`this processor or system lacks ${missing}`);
    return x86Target(readCaches(query));
  },
};
