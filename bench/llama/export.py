"""Writes a Llama of 135M random weights, the logits that `transformers` gives, and GGUF files of it for llama.cpp.

It needs the Python packages transformers, torch and gguf. Usage: python export.py FOLDER
"""

import json
import sys
from pathlib import Path

import gguf
import torch
from transformers import LlamaConfig, LlamaForCausalLM

PROMPT_LENGTH, DECODED = 512, 4
folder = Path(sys.argv[1])
torch.manual_seed(1)
# The sizes of SmolLM2-135M.
config = LlamaConfig(
    vocab_size=49152,
    hidden_size=576,
    intermediate_size=1536,
    num_hidden_layers=30,
    num_attention_heads=9,
    num_key_value_heads=3,
    max_position_embeddings=2048,
    tie_word_embeddings=True,
)
LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
for kind in ("F16", "BF16", "Q8_0"):
    writer = gguf.GGUFWriter(folder / f"{kind}.gguf", "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("none")
    for name, weight in model.named_parameters():
        stored = gguf.GGMLQuantizationType[kind if weight.ndim == 2 else "F32"]
        values = gguf.quants.quantize(weight.detach().numpy(), stored)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

ids = torch.randint(config.vocab_size, (1, PROMPT_LENGTH + DECODED))
with torch.no_grad():
    logits = model(ids).logits[0, PROMPT_LENGTH - 1 :]
(folder / "answers.json").write_text(json.dumps({"ids": ids[0].tolist(), "logits": logits.tolist()}))
