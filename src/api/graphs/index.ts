export { type DeviceParts, DeviceSpec } from "../../core/device-spec.ts";
export type { ImportGraphDefOptions } from "../../exchange/import.ts";
export {
  type CustomDevice,
  currentDevice,
  type DeviceCall,
  device,
  listDevices,
  registerDevice,
} from "../../graph/devices.ts";
export { gradients, type SymbolicGradientOptions } from "../../graph/gradients.ts";
export {
  Graph,
  type GraphFunction,
  Operation,
  type OperationInput,
  type OperationOptions,
  SymbolicTensor,
} from "../../graph/graph.ts";
export { nameScope, type Symbolic, withGraph } from "../../graph/scopes.ts";
export { type Feeds, type Fetches, Session, type SessionConfig, type SessionRunOptions } from "../../graph/session.ts";
export { type InferShapesOptions, inferShapes } from "../../graph/shapes.ts";
export * from "./functions.ts";
export * from "./graph-defs.ts";
