import "./positions.ts";
import "./reduce.ts";
import "./scans.ts";
