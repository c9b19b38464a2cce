import { createRequire } from "node:module";

/** The regular expression library. It is large, so only programs that use it pay for loading it. */
export const loadRe2 = (): typeof import("re2js") => createRequire(import.meta.url)("re2js");
