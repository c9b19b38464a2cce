// Importing this registers every op.

import "./basic.ts";
import "./array/index.ts";
import "./bitwise/index.ts";
import "./checkpoint/index.ts";
import "./image/index.ts";
import "./indexing/index.ts";
import "./linalg/index.ts";
import "./lists/index.ts";
import "./lookup/index.ts";
import "./math/index.ts";
import "./nn/index.ts";
import "./parsing/index.ts";
import "./quantize/index.ts";
import "./ragged/index.ts";
import "./random/index.ts";
import "./reduction/index.ts";
import "./segment/index.ts";
import "./signal/index.ts";
import "./sparse/index.ts";
import "./state/index.ts";
import "./string/index.ts";
