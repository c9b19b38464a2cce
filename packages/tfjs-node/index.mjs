import * as tf from "tensorloom/tfjs-node";

export * from "tensorloom/tfjs-node";
// The original is CommonJS, so programs may import it whole as the default.
export default tf;
