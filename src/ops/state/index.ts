import "./lifetime.ts";
import "./reference-steps.ts";
import "./regularized.ts";
import "./slices.ts";
import "./training.ts";
import "./variables.ts";
