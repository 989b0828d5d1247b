"""A real Hugging Face tokenizer for which a token is a word, as it is for the fault server."""

import functools
import json
import shutil

from hayrick.sources import hub
from hayrick.tokens.tokenizer import import_transformers

# Real tokenizers: byte-level with single digits, byte-level with merged digits, and Unigram.
SMOL, GPT2, T5 = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "google-t5/t5-small",
)

# It adds eight tokens to one message, the first of them the BOS.
TEMPLATE = (
    "{{ bos_token }} {% for m in messages %}turn of {{ m.role }} {{ m.content }} end {% endfor %}"
    "{% if add_generation_prompt %}turn of assistant{% endif %}"
)
BOS = 0


def save_word_tokenizer(folder, special=()):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    vocabulary = {"<s>": BOS, "</s>": 1, "<unk>": 2, "word": 3, "turn": 4, "of": 5}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    core.add_special_tokens(list(special))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", BOS)])
    PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    ).save_pretrained(folder)
    return folder


def save_llama_word_tokenizer(folder):
    """The same with its model's type, which lets a new process load it without torch."""
    (save_word_tokenizer(folder) / "config.json").write_text('{"model_type": "llama"}')
    return folder


def save_tiny_model(folder, seed=0, vocab_size=6, max_position_embeddings=600, **settings):
    """A checkpoint with random weights, which loads and answers in milliseconds."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=vocab_size,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=max_position_embeddings,
        bos_token_id=BOS,
        eos_token_id=1,
        **settings,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return save_word_tokenizer(folder)


@functools.cache
def hub_tokenizer(name):
    """A folder with a real tokenizer, so that each test need not ask the Hub."""
    return str(hub.download_tokenizer(name))


@functools.cache
def reference_tokenizer(name):
    """The tokenizer as transformers loads it, for checking our own counts."""
    return import_transformers().AutoTokenizer.from_pretrained(hub_tokenizer(name))


def copy_tokenizer(name, folder):
    """A copy to edit, without the weights that may be cached beside it."""
    shutil.copytree(hub_tokenizer(name), folder, ignore=shutil.ignore_patterns("*.safetensors"))
    return folder


def base_tokenizer(name, folder):
    """A real tokenizer without its chat template, as a base model has it."""
    copy_tokenizer(name, folder)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    del settings["chat_template"]
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return str(folder)


def tokens_sent(row, name=SMOL):
    """The tokens of an exported row, as transformers counts the whole of it."""
    tokenizer = reference_tokenizer(name)
    if "prompt" in row:
        return len(tokenizer.encode(row["prompt"]))
    encoded = tokenizer.apply_chat_template(row["messages"], add_generation_prompt=True)
    return len(encoded["input_ids"])
