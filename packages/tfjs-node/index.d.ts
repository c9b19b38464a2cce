export * from "tensorloom/tfjs-node";
