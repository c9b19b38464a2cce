// Importing this registers the ops that most models and the passes use. Every browser bundle includes them.

import "./basic.ts";
import "./array/index.ts";
import "./checkpoint/index.ts";
import "./indexing/index.ts";
import "./linalg/einsum.ts";
import "./lists/index.ts";
import "./math/index.ts";
import "./nn/index.ts";
import "./random/index.ts";
import "./reduction/index.ts";
import "./segment/index.ts";
import "./state/index.ts";
import "./string/joins.ts";
