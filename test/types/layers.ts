import * as tf from "tensorloom";

const { layers, regularizers, initializers } = tf.keras;

const ids = tf.keras.Input([null], { dtype: "int32" });
const words = new layers.Embedding(10, 4, { maskZero: true, embeddingsInitializer: new initializers.HeNormal() }).apply(
  ids,
);
const attention = new layers.MultiHeadAttention(2, 2, { kernelRegularizer: new regularizers.L2(0.1) });
const [mixed, scores] = attention.apply([words, words], { returnAttentionScores: true });
const [, ...initialState] = new layers.LSTM(3, { returnState: true }).apply(new layers.Add().apply([words, mixed]));
const decoded = new layers.LSTM(3, { returnSequences: true }).apply(words, { initialState });
const both = new layers.Bidirectional(new layers.GRU(2)).apply(decoded);

export const symbolic: tf.keras.KerasTensor[] = [scores, both, new layers.Attention().apply([words, words])];
export const eager: tf.Tensor[] = new layers.Bidirectional(new layers.GRU(2), { mergeMode: null }).apply(
  tf.ones([1, 2, 3]),
);
export const stacked = new tf.keras.Sequential([
  new layers.Conv1D(2, 3, { padding: "causal", activation: tf.keras.activations.gelu }),
  new layers.Lambda((x) => tf.square(x)),
  new layers.TimeDistributed(new layers.Dense(2)),
  new layers.RNN([new layers.LSTMCell(2), new layers.GRUCell(2)]),
]);

// @ts-expect-error: only sequences have causal padding
new layers.Conv2D(2, 3, { padding: "causal" });
// @ts-expect-error: the vocabulary of an IntegerLookup holds numbers
new layers.IntegerLookup({ vocabulary: ["a"] });
