// Importing this registers the ops of the graph layer. `control-flow/gradients/index.ts` adds their gradients.

import "./control-flow/branches.ts";
import "./control-flow/calls.ts";
import "./control-flow/loops.ts";
import "./tf1/flow-ops.ts";
import "./tf1/reference-ops.ts";
