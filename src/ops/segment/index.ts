import "./sorted.ts";
import "./sparse.ts";
import "./unsorted.ts";
