// Importing this registers every op. A browser loads the less common ones on demand.

import "./common.ts";
import "./array/index.ts";
import "./bitwise/index.ts";
import "./distributions/index.ts";
import "./image/codecs.ts";
import "./image/index.ts";
import "./indexing/index.ts";
import "./legacy/index.ts";
import "./linalg/einsum.ts";
import "./linalg/index.ts";
import "./lists/index.ts";
import "./lookup/index.ts";
import "./math/index.ts";
import "./nn/index.ts";
import "./parsing/index.ts";
import "./quantize/index.ts";
import "./ragged/index.ts";
import "./random/index.ts";
import "./segment/index.ts";
import "./signal/index.ts";
import "./sparse/index.ts";
import "./special/index.ts";
import "./state/index.ts";
import "./string/index.ts";
import "./string/regex.ts";
import "./summary/index.ts";
