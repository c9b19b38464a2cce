import "./reduce.ts";
