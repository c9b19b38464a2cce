// Importing this registers the ops that run functions.

import "./branches.ts";
import "./calls.ts";
import "./loops.ts";
