import "./einsum.ts";
