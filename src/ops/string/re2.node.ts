import { requireLibrary } from "../../core/require-library.node.ts";

/** The regular expression library. It is large, so only programs that use it pay for loading it. */
export const loadRe2 = () => requireLibrary("re2js") as Pick<typeof import("re2js"), "RE2JS">;
