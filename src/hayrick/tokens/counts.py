"""Remember token counts, so that no prompt is tokenized twice."""

import functools
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hayrick.core.files import link
from hayrick.core.tokenizers import Tokenizer, TokenizerFiles
from hayrick.storage.store import Store
from hayrick.tokens.tokenizer import (
    WHOLE_TOKENIZER,
    EstimatingTokenizer,
    ModelTokenizer,
    RememberingEncoding,
    TokenizerState,
    load_tokenizer,
)


class TokenCounts:
    """One tokenizer's counts by prompt digest. Each process appends to a file of its own."""

    def __init__(self, store: Store, tokenizer_id: str) -> None:
        self._folder = store.cached("tokens", tokenizer_id)
        self._own = self._folder / uuid.uuid4().hex

    @functools.cached_property
    def known(self) -> dict[str, int]:
        # What follows a file's last line break was cut off by a crash.
        lines = (
            line for path in self._folder.glob("*") for line in path.read_text().split("\n")[:-1]
        )
        return {prompt: int(count) for prompt, count in map(str.split, lines)}

    def remember(self, prompt_digest: str, count: Callable[[], int]) -> int:
        if prompt_digest not in self.known:
            self.add(prompt_digest, count())
        return self.known[prompt_digest]

    def add(self, prompt_digest: str, tokens: int) -> None:
        self.known[prompt_digest] = tokens
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._own.open("a") as file:
            file.write(f"{prompt_digest} {tokens}\n")


@functools.cache
def token_counts(store: Store, tokenizer_id: str) -> TokenCounts:
    return TokenCounts(store, tokenizer_id)


def tokenizer_folder(files: TokenizerFiles, store: Store) -> Path:
    """The stored files under their own names, which is how transformers loads them."""
    folder = store.cache / files.folder
    for name, sha256 in files.sha256.items():
        if not (folder / name).exists():
            link(store.source(sha256), folder / name)
    return folder


def load_stored_tokenizer(files: TokenizerFiles, store: Store) -> Any:
    """The tokenizer as transformers has it, for the caller alone."""
    folder = tokenizer_folder(files, store)
    return load_tokenizer(folder, files.chat_template, trusted=files.has_code)


def legacy_llama_tokenizer(files: TokenizerFiles, store: Store) -> TokenizerFiles:
    """Reduce a Llama tokenizer to its one file, which transformers 4 used as it was written.

    transformers 5 rebuilds its pipeline, which then counts a leading space otherwise.
    """
    whole, settings = map(files.sha256.get, (WHOLE_TOKENIZER, "tokenizer_config.json"))
    if whole and settings and b'"LlamaTokenizer' in store.source(settings).read_bytes():
        return TokenizerFiles({WHOLE_TOKENIZER: whole})
    return files


def open_tokenizer(files: TokenizerFiles | None, store: Store) -> Tokenizer:
    """A tokenizer whose files are in the store, or the estimate where there is none."""
    if files is None:
        return EstimatingTokenizer()
    if not files.encoding:
        return open_model_tokenizer(files, store)
    (sha256,) = files.sha256.values()
    counts = token_counts(store, files.id)
    return _shared_encoding(files.encoding, store.source(sha256), counts, files.system)


def open_model_tokenizer(files: TokenizerFiles, store: Store) -> ModelTokenizer:
    """A Hugging Face tokenizer. Equal files are loaded once, whichever store holds them."""
    folder, counts = tokenizer_folder(files, store), token_counts(store, files.id)
    # Its own code may go back to the folder that it was loaded from.
    state = _shared_state(str(folder) if files.has_code else files.folder, files.chat_template)
    return ModelTokenizer(folder, files.chat_template, counts, files.has_code, files.system, state)


@functools.lru_cache(maxsize=3)
def _shared_state(_files: str, _chat_template: str | None) -> TokenizerState:
    return TokenizerState()


_shared_encoding = functools.lru_cache(maxsize=2)(RememberingEncoding)
