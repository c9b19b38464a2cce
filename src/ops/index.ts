// Importing this registers every op. A browser loads the less common ones on demand.

import "./common.ts";
import "./bitwise/index.ts";
import "./image/codecs.ts";
import "./image/index.ts";
import "./legacy/index.ts";
import "./special/index.ts";
import "./linalg/index.ts";
import "./lookup/index.ts";
import "./parsing/index.ts";
import "./quantize/index.ts";
import "./ragged/index.ts";
import "./signal/index.ts";
import "./sparse/index.ts";
import "./string/index.ts";
import "./string/regex.ts";
import "./summary/index.ts";
