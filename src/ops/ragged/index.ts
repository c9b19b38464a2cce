// RaggedBincount, RaggedCross and RaggedFillEmptyRows are defined beside their sparse counterparts.

import "./conversions.ts";
import "./gather.ts";
import "./range.ts";
import "./variants.ts";
