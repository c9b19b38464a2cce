import "./joins.ts";
import "./shapes.ts";
import "./slices.ts";
