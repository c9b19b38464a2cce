// Importing this registers the ops that only TF1's graphs hold.

import "./flow-ops.ts";
import "./reference-ops.ts";
