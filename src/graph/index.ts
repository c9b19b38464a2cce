// Importing this registers the ops of the graph layer.

import "./control-flow/index.ts";
import "./tf1/index.ts";
