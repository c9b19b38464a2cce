import "./blocks.ts";
import "./identities.ts";
import "./joins.ts";
import "./pads.ts";
import "./reorder.ts";
import "./shapes.ts";
import "./slices.ts";
import "./updates.ts";
