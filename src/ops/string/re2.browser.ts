import { RE2JS } from "re2js";
import type * as node from "./re2.node.ts";

export const loadRe2: typeof node.loadRe2 = () => ({ RE2JS });
