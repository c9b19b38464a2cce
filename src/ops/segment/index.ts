import "./unsorted.ts";
