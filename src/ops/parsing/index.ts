import "./bytes.ts";
import "./csv.ts";
import "./examples.ts";
import "./sequence-examples.ts";
import "./early-sequence-examples.ts";
import "./json-examples.ts";
import "./protos.ts";
