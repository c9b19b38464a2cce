// Importing this registers the ops of the graph layer.

import "./control-flow/index.ts";
