import "./variables.ts";
