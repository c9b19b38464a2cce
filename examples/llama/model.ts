// A Llama decoder, from the config.json and the safetensors files that `transformers` saves.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import * as tf from "tensorloom";

interface Rotation {
  readonly rope_type?: string;
  readonly type?: string;
  readonly rope_theta?: number;
}

interface Config extends Rotation {
  readonly model_type: string;
  readonly hidden_act: string;
  readonly hidden_size: number;
  readonly head_dim?: number;
  readonly num_hidden_layers: number;
  readonly num_attention_heads: number;
  readonly num_key_value_heads?: number;
  readonly rms_norm_eps: number;
  readonly rope_parameters?: Rotation | null;
  readonly rope_scaling?: Rotation | null;
  readonly eos_token_id?: number | number[] | null;
}

type Floats = tf.Tensor<"float32">;

export interface Options {
  /** The most tokens that the cache holds. */
  readonly context: number;
  /** Whether to round the matrices to 8 bits, with a scale for each row. */
  readonly int8?: boolean;
}

const toFloats = (x: tf.Tensor): Floats => tf.cast(x, "float32");

const roundRows = tf.function((matrix: tf.Tensor) => {
  const scales = tf.add(tf.divide(tf.reduceMax(tf.abs(toFloats(matrix)), { axis: 1 }), 127), 1e-30);
  return [tf.cast(tf.round(tf.divide(toFloats(matrix), tf.expandDims(scales, 1))), "int8"), scales];
});

async function readWeights(folder: string, int8 = false): Promise<Record<string, tf.Tensor>> {
  const reader = await tf.io.openSafetensors(folder);
  const weights: Record<string, tf.Tensor> = {};
  for (const name of reader.names) {
    const tensor = await reader.read(name);
    if (int8 && tensor.rank === 2) [weights[name], weights[name.replace(/weight$/, "scale")]] = roundRows(tensor);
    else weights[name] = tensor;
  }
  return weights;
}

export async function loadLlama(folder: string, { context, int8 }: Options) {
  const config: Config = JSON.parse(await readFile(join(folder, "config.json"), "utf8"));
  const rotation = { ...config, ...config.rope_scaling, ...config.rope_parameters };
  const kind = `${config.model_type}, ${config.hidden_act}, ${rotation.rope_type ?? rotation.type ?? "default"}`;
  if (kind !== "llama, silu, default")
    throw new Error(`This example runs Llama with plain rotary positions, not ${kind}.`);
  const {
    num_attention_heads: heads,
    num_key_value_heads: groups = heads,
    head_dim: size = config.hidden_size / heads,
  } = config;
  const weights = await readWeights(folder, int8);
  const frequencies = Array.from({ length: size / 2 }, (_, i) => (rotation.rope_theta ?? 10_000) ** ((-2 * i) / size));
  const caches = Array.from({ length: config.num_hidden_layers }, () =>
    [0, 1].map(() => tf.variable(tf.zeros([context, groups, size]), { trainable: false })),
  );

  /** The compiler sees through the cast, so a matrix stays as narrow as it is stored. */
  function linear(x: Floats, name: string): Floats {
    const [scale, bias] = [weights[`${name}.scale`], weights[`${name}.bias`]];
    const product = tf.matmul(x, toFloats(weights[`${name}.weight`]), { transposeB: true });
    const scaled = scale ? tf.multiply(product, toFloats(scale)) : product;
    return bias ? tf.add(scaled, toFloats(bias)) : scaled;
  }

  function normalize(x: Floats, name: string): Floats {
    const meanSquare = tf.reduceMean(tf.square(x), { axis: -1, keepDims: true });
    return tf.multiply(
      tf.multiply(x, tf.rsqrt(tf.add(meanSquare, config.rms_norm_eps))),
      toFloats(weights[`${name}.weight`]),
    );
  }

  /** `positions` counts all the tokens so far, of which `ids` are the last. Its length is a size, so one trace serves all. */
  function forward(ids: tf.Tensor<"int32">, positions: tf.Tensor<"int32">): Floats {
    const [count, length] = [tf.size(ids), tf.size(positions)];
    const current = tf.slice(positions, [tf.subtract(length, count)], [count]);
    const angles = tf.multiply(tf.reshape(toFloats(current), [-1, 1, 1]), frequencies);
    const [cos, sin] = [tf.cos(angles), tf.sin(angles)];
    const isVisible = tf.lessEqual(positions, tf.expandDims(current, 1));

    const rotate = (x: Floats): Floats => {
      const [a, b] = tf.split(x, 2, { axis: -1 });
      return tf.concat([tf.subtract(a.mul(cos), b.mul(sin)), tf.add(b.mul(cos), a.mul(sin))], -1);
    };

    function attend(x: Floats, name: string, cache: tf.Variable<"float32">[]): Floats {
      const project = (part: string, width: number): Floats =>
        tf.reshape(linear(x, `${name}.${part}_proj`), [-1, width, size]);
      const queries = tf.reshape(rotate(project("q", heads)), [-1, groups, heads / groups, size]);
      const [keys, values] = [rotate(project("k", groups)), project("v", groups)].map((fresh, i) =>
        tf.slice(cache[i].scatterUpdate({ indices: current, values: fresh }), [0, 0, 0], [length, groups, size]),
      );
      const scores = tf.multiply(tf.einsum("qghd,kgd->ghqk", queries, keys), size ** -0.5);
      const mixed = tf.einsum("ghqk,kgd->qghd", tf.nn.softmax(tf.where(isVisible, scores, -Infinity)), values);
      return linear(tf.reshape(mixed, [-1, heads * size]), `${name}.o_proj`);
    }

    const table = "model.embed_tokens";
    let x = toFloats(tf.gather(weights[`${table}.weight`], ids));
    if (int8) x = tf.multiply(x, tf.expandDims(toFloats(tf.gather(weights[`${table}.scale`], ids)), 1));
    for (const [i, cache] of caches.entries()) {
      const name = `model.layers.${i}`;
      x = tf.add(x, attend(normalize(x, `${name}.input_layernorm`), `${name}.self_attn`, cache));
      const normal = normalize(x, `${name}.post_attention_layernorm`);
      const gated = tf.multiply(
        tf.nn.silu(linear(normal, `${name}.mlp.gate_proj`)),
        linear(normal, `${name}.mlp.up_proj`),
      );
      x = tf.add(x, linear(gated, `${name}.mlp.down_proj`));
    }
    const last = normalize(tf.slice(x, [tf.subtract(count, 1), 0], [1, -1]), "model.norm");
    return tf.reshape(linear(last, "lm_head.weight" in weights ? "lm_head" : table), [-1]);
  }

  const tokens = new tf.TensorSpec([null], "int32");
  const step = tf.function(forward, { inputSignature: [tokens, tokens] });
  let length = 0;
  return {
    endIds: [config.eos_token_id ?? []].flat(),
    /** Starts a new text. */
    reset(): void {
      length = 0;
    },
    /** Adds tokens to the text so far, and gives the logits of the next one. */
    read(ids: readonly number[]): Floats {
      if (length + ids.length > context) throw new Error(`The text is longer than the context of ${context} tokens.`);
      length += ids.length;
      return step(tf.tensor(ids, { dtype: "int32" }), tf.range(length));
    },
  };
}
