import "./lifetime.ts";
import "./slices.ts";
import "./training.ts";
import "./variables.ts";
