import { constants, Deflate } from "pako";
import type * as node from "./deflate.node.ts";

export const loadDeflate: typeof node.loadDeflate = () => ({ Deflate, constants });
