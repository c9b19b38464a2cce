import "./bits.ts";
