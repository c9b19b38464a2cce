// Importing this registers the ops of the graph layer, with their gradients.

import "./control-flow/gradients/branches.ts";
import "./control-flow/gradients/calls.ts";
import "./control-flow/gradients/loops.ts";
import "./tf1/flow-ops.ts";
import "./tf1/reference-ops.ts";
