"""`small_model.py REPOSITORY OUT`: fetch a SmolLM2 model and save it as 8-bit GGUF."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

Q8 = gguf.GGMLQuantizationType.Q8_0


def describe_network(writer: gguf.GGUFWriter, config: dict[str, int]) -> None:
    setters = {
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }
    for name, setter in setters.items():
        setter(config[name])


def describe_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for special in tokenizer["added_tokens"]:
        types[special["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, int]) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    # Rotary embeddings pair row i of a head with row i + half. llama.cpp wants pairs adjacent.
    paired = np.arange(head_size).reshape(2, -1).T.ravel()
    for source, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        raw = np.frombuffer(tensor["data"], np.uint8)
        stored_as = gguf.GGMLQuantizationType[tensor["dtype"]]
        weights = gguf.dequantize(raw, stored_as).reshape(tensor["shape"])
        name = names[source.removesuffix(".weight")]
        if name.endswith((".attn_q", ".attn_k")):
            weights = np.concatenate(
                [head[paired] for head in np.split(weights, len(weights) // head_size)]
            )
        if weights.ndim == 1:
            writer.add_tensor(f"{name}.weight", weights)
        else:
            writer.add_tensor(f"{name}.weight", gguf.quantize(weights, Q8), raw_dtype=Q8)


def main(repository: str, out: str) -> None:
    wanted = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    folder = Path(snapshot_download(repository, allow_patterns=wanted))
    config = json.loads((folder / "config.json").read_bytes())
    unfinished = Path(f"{out}.part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
