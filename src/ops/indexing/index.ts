import "./debugging.ts";
import "./diagonals.ts";
import "./gather.ts";
import "./partition.ts";
import "./positions.ts";
import "./scatter.ts";
import "./unique.ts";
