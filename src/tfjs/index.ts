// `import "tensorloom/tfjs"` registers the TF.js back end "tensorloom".

import "../ops/common.ts";
import "../graph/index.ts";
import { register } from "./backend.ts";

// Above TF.js's cpu back end, at 1. A page that also loads webgl or wasm, at 2, has imported this one in order to use it.
register("tensorloom", 3);

export type { MemoryInfo } from "./backend.ts";
