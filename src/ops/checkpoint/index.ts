import "./bundles.ts";
