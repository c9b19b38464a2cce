import "./bytes.ts";
import "./csv.ts";
import "./examples.ts";
import "./sequence-examples.ts";
