import "./bincount.ts";
import "./crosses.ts";
import "./dense.ts";
import "./fill-rows.ts";
import "./merges.ts";
import "./rearrange.ts";
import "./reductions.ts";
import "./sets.ts";
