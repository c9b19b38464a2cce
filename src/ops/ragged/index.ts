// RaggedBincount, RaggedCross and RaggedFillEmptyRows stand beside their sparse twins.

import "./conversions.ts";
import "./gather.ts";
import "./range.ts";
