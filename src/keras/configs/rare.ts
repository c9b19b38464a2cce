// Importing this lets configs name operations and the rarer layers. Between them they use nearly every op, so a page that
// opens a TF.js layers model fetches them only if the model needs one.

import * as layers from "../layers/index.ts";
import { findKerasOp } from "../operations/keras-ops.ts";
import { nodeFunction } from "../operations/node-def.ts";
import { findTensorflowOp } from "../operations/tensorflow-ops.ts";
import * as applicationLayers from "./application-layers.ts";
import { DenseFeatures } from "./feature-columns.ts";
import { rare } from "./read-layer.ts";
import * as retiredLayers from "./retired-layers.ts";

Object.assign(rare, {
  classes: { ...applicationLayers, ...retiredLayers, DenseFeatures, ...layers },
  findKerasOp,
  findTensorflowOp,
  nodeFunction,
} satisfies Required<typeof rare>);
