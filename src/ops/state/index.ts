import "./lifetime.ts";
import "./regularized.ts";
import "./slices.ts";
import "./training.ts";
import "./variables.ts";
