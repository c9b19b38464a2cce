// The entry point `tensorloom/serving`. It needs Node, and the main entry does not import it.

export { readModelConfigFile } from "./config-files.ts";
export type { BatchingOptions, ListenOptions, ModelServerOptions, ServedModel, VersionPolicy } from "./options.ts";
export { createModelServer, type ModelServer } from "./server.ts";
