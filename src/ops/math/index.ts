import "./arithmetic.ts";
import "./cast.ts";
