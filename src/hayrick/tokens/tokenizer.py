"""Count tokens as the model will see them."""

from __future__ import annotations

import functools
import json
import os
import threading
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.prompts import Prompt
from hayrick.core.replies import Fault
from hayrick.core.text import estimate_tokens
from hayrick.tokens.encodings import Encoding
from hayrick.tokens.pieces import PieceCounter, seam_characters

# Room for a chat template that we cannot see: a default system message, and marks around a turn.
TEMPLATE_TOKENS, TURN_TOKENS = 40, 6
WHOLE_TOKENIZER = "tokenizer.json"  # Given alone, it is used exactly as it is written.
NEEDS_TRUST = (
    "needs custom code, which Hayrick runs only with your consent. Read that code, then give the "
    "local model 'trust_remote_code: true'"
)
# For these model types AutoTokenizer takes the class that a tokenizer names. For others, such as
# phi3 and olmo2, it knows better.
PLAIN_CLASSES = {
    ("llama", "GPT2Tokenizer"): "GPT2Tokenizer",
    ("llama", "PreTrainedTokenizer"): "TokenizersBackend",
    ("llama", "TokenizersBackend"): "TokenizersBackend",
    ("qwen2", "Qwen2Tokenizer"): "Qwen2Tokenizer",
    ("qwen3", "Qwen2Tokenizer"): "Qwen2Tokenizer",
}


class CountMemo(Protocol):
    def remember(self, prompt_digest: str, count: Callable[[], int]) -> int: ...


class EstimatingTokenizer:
    """Stands in where the model's tokenizer is not known."""

    def count(self, text: str) -> int:
        return estimate_tokens(text)

    def count_prompt(self, prompt: Prompt) -> int:
        template = TEMPLATE_TOKENS + TURN_TOKENS * len(prompt.messages)
        return self.count(prompt.text) + (template if prompt.mode == "chat" else 0)

    count_draft = count_prompt


class RememberingEncoding(Encoding):
    """A tiktoken encoding as a model's tokenizer."""

    def __init__(self, name: str, path: Path, memo: CountMemo, system: str | None = None) -> None:
        super().__init__(name, path)
        self._memo, self._system, self._lock = memo, system, threading.Lock()

    def count_draft(self, prompt: Prompt) -> int:
        return super().count_draft(prompt.with_system(self._system))

    def count_prompt(self, prompt: Prompt) -> int:
        with self._lock:
            return self._memo.remember(prompt.digest(), lambda: self.count_draft(prompt))


class TokenizerState:
    """What a tokenizer holds in memory. Tokenizers with the same files and template share it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.loaded: Any = None
        self.pieces: PieceCounter | None = None


class ModelTokenizer:
    """A Hugging Face tokenizer. It is loaded on first use, and counts each prompt only once."""

    def __init__(
        self,
        folder: Path,
        chat_template: str | None,
        memo: CountMemo,
        trusted: bool = False,
        system: str | None = None,
        state: TokenizerState | None = None,
    ) -> None:
        self._load = functools.partial(load_tokenizer, folder, chat_template, trusted=trusted)
        self._memo, self._trusted, self._system = memo, trusted, system
        self._state = state or TokenizerState()
        self._lock = self._state.lock

    @property
    def loaded(self) -> Any:
        """The tokenizer as transformers has it. It is shared, so it must not be changed."""
        with self._lock:
            if self._state.loaded is None:
                self._state.loaded = self._load()
            return self._state.loaded

    @property
    def _pieces(self) -> PieceCounter:
        if self._state.pieces is None:
            loaded, seams = self.loaded, frozenset[str]()
            if not self._trusted:  # Its own code may split a text anywhere.
                seams = seam_characters(loaded.get_vocab(), loaded.get_added_vocab())
            self._state.pieces = PieceCounter(functools.partial(_count_each, loaded), seams)
        return self._state.pieces

    @property
    def has_chat_template(self) -> bool:
        return bool(self.loaded.chat_template)

    def keeps(self, prefill: str) -> bool:
        """Whether a prefill reaches the model as it is. Some chat templates trim it."""
        with self._lock:
            return _in_template(self.loaded, Prompt.user(["?"], prefill)).endswith(prefill)

    def encode_ends(self, text: str, tokens: int) -> tuple[int, list[int]]:
        with self._lock:
            count, ends = self._pieces.abridge(text, tokens)
            count += len(self.loaded.encode(""))
            if self._trusted or not hasattr(self.loaded, "backend_tokenizer"):
                return count, list(self.loaded.encode(ends))
            # The same ids, without the character offsets that take a third of the time.
            return count, self.loaded.backend_tokenizer.encode_batch_fast([ends])[0].ids

    def span(self, text: str, index: int) -> tuple[int, int]:
        """The characters of one of a text's tokens, counting the special ones that are added.

        A negative index counts from the end. Raises IndexError if the text has no such token.
        """
        with self._lock:
            added = self.loaded("a", return_special_tokens_mask=True)["special_tokens_mask"]
            skipped = added.index(0) if index >= 0 else -added[::-1].index(0)
            if (index >= 0) != (index - skipped >= 0):  # An added token stands at an end.
                return (0, 0) if index >= 0 else (len(text), len(text))
            piece, inside, start = self._pieces.locate(text, index - skipped)
            encoded = self.loaded(piece, add_special_tokens=False, return_offsets_mapping=True)
            if "offset_mapping" not in encoded:
                raise HayrickError(
                    "The tokenizer gives no character offsets, which this task needs to cut its "
                    "prompts. Set 'tokenizer' to a Hub repository or folder with a tokenizer.json."
                )
            first, last = encoded["offset_mapping"][inside]
            return start + first, start + last

    def decode(self, ids: Sequence[int]) -> str:
        with self._lock:
            return str(self.loaded.decode(ids, skip_special_tokens=True))

    def count(self, text: str) -> int:
        with self._lock:
            return self._pieces.count(text)

    def count_draft(self, prompt: Prompt) -> int:
        prompt = prompt.with_system(self._system)
        with self._lock:
            if prompt.mode == "completion":
                return self.count(prompt.text) + len(self.loaded.encode(""))
            return self.count(_in_template(self.loaded, prompt))

    def count_prompt(self, prompt: Prompt) -> int:
        with self._lock:
            return self._memo.remember(prompt.digest(), lambda: self.count_draft(prompt))


def _count_each(tokenizer: Any, texts: Sequence[str]) -> list[int]:
    if len(texts) == 1 or not hasattr(tokenizer, "backend_tokenizer"):
        return [len(tokenizer.encode(text, add_special_tokens=False)) for text in texts]
    # Twice as fast as through transformers, whose first call has turned off the padding and
    # truncation that a tokenizer.json may ask for.
    encoded = tokenizer.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return list(map(len, encoded))


def import_transformers() -> Any:
    # It warns of each text longer than the model's window, and of a missing torch.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    # It may import torch, whose threads would spin for milliseconds after each operation. On a
    # busy machine that takes the core from the thread that they wait for.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("KMP_BLOCKTIME", "0")
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    import transformers

    return transformers


def _loader_name(folder: Path) -> str:
    """The class that loads a tokenizer. AutoTokenizer is the last resort.

    It imports torch, which takes three seconds and 200 MB.
    """

    def read(name: str) -> dict[str, Any]:
        path = Path(folder, name)
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    if [path.name for path in Path(folder).glob("*")] == [WHOLE_TOKENIZER]:
        return "TokenizersBackend"
    model, own = read("config.json"), read("tokenizer_config.json")
    named = "" if "auto_map" in own or "model_name" in model else own.get("tokenizer_class") or ""
    return PLAIN_CLASSES.get(
        (model.get("model_type", ""), named.removesuffix("Fast")), "AutoTokenizer"
    )


def load_tokenizer(folder: Path, chat_template: str | None, *, trusted: bool = False) -> Any:
    transformers = import_transformers()
    try:
        loader = getattr(transformers, _loader_name(folder))
        tokenizer = loader.from_pretrained(folder, local_files_only=True, trust_remote_code=trusted)
    except Exception as error:  # The Rust tokenizers raise a bare Exception.
        if not trusted and "trust_remote_code" in str(error):
            raise HayrickError(f"The model's tokenizer {NEEDS_TRUST}.") from None
        raise HayrickError(
            f"Cannot load the tokenizer in {folder}: {first_line(error)}. "
            "Set 'tokenizer' to a Hub repository or folder that has a tokenizer.json."
        ) from None
    if chat_template is not None:
        tokenizer.chat_template = chat_template
    return tokenizer


def encode_prompt(tokenizer: Any, prompt: Prompt, continuation: str = "") -> list[int]:
    """The ids that reach the model. A chat template writes its own BOS, so none is added to it."""
    if prompt.mode == "completion":
        return list(tokenizer.encode(prompt.text + continuation))
    text = _in_template(tokenizer, prompt) + continuation
    return list(tokenizer.encode(text, add_special_tokens=False))


def encode_continuations(
    tokenizer: Any, prompt: Prompt, continuations: Sequence[str]
) -> tuple[list[int], list[list[int]]]:
    """The ids of the context, and those of each continuation that follows it.

    Each is tokenized as one text with the prompt, since a token can span the boundary, as " 42"
    does after "is ". The context ends before the first such token of any continuation, so that
    all of them follow the same ids. An end-of-text token that the tokenizer adds is left out.

    A space parts a continuation from text such as "Answer:", as it would in the model's own reply.
    """
    last = prompt.text[-1:] if prompt.mode == "completion" else prompt.prefill[-1:]
    space = " " if last.strip() and last.isascii() else ""
    spaced = (each if each[:1].isspace() else space + each for each in continuations)
    texts = [encode_prompt(tokenizer, prompt, each) for each in ("", *spaced)]
    if prompt.mode == "completion" and tokenizer.encode("a")[-1] == tokenizer.eos_token_id:
        texts = [ids[:-1] for ids in texts]
    shared = sum(1 for _ in takewhile(lambda ids: len(set(ids)) == 1, zip(*texts, strict=False)))
    shared = min(shared, *(len(ids) - 1 for ids in texts[1:]))  # Each has a token to score.
    if not shared:
        raise Fault("rejected", "the prompt is empty, so nothing predicts the first token")
    return texts[0][:shared], [ids[shared:] for ids in texts[1:]]


def _in_template(tokenizer: Any, prompt: Prompt) -> str:
    if not tokenizer.chat_template:
        raise HayrickError(
            "The model's tokenizer has no chat template. For a base model set 'mode: completion'; "
            "otherwise name a template file with 'chat_template'."
        )
    try:
        rendered = tokenizer.apply_chat_template(
            prompt.chat(),
            tokenize=False,
            add_generation_prompt=not prompt.prefill,
            continue_final_message=bool(prompt.prefill),
        )
    except Exception as error:  # A template is a program, and can raise anything.
        raise HayrickError(
            f"The model's chat template refuses a prompt: {first_line(error)}. "
            "Leave the task out, or name another template file with 'chat_template'."
        ) from None
    return str(rendered)
