// `tf.autodiff`.

export { ForwardAccumulator } from "../../autodiff/forward.ts";
export { GradientTape } from "./tape.ts";
