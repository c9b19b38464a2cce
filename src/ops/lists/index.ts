import "./access.ts";
import "./conversions.ts";
import "./optionals.ts";
import "./stacks.ts";
import "./tensor-arrays.ts";
