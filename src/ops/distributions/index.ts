import "./candidates.ts";
import "./index-shuffle.ts";
import "./parameterized.ts";
import "./sobol.ts";
