"""OpenAI's tiktoken encodings, read from recorded files. tiktoken itself downloads nothing here."""

import base64
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.prompts import Prompt
from hayrick.core.sources import SourceFile
from hayrick.core.tokenizers import TIKTOKEN_SUFFIX

# OpenAI's chat format puts three tokens around each message and three before the reply.
_FRAME_TOKENS = 3


def _file(name: str, sha256: str) -> SourceFile:
    return SourceFile(
        name=f"tokenizers/{name}{TIKTOKEN_SUFFIX}",
        locations=(
            f"https://openaipublic.blob.core.windows.net/encodings/{name}{TIKTOKEN_SUFFIX}",
        ),
        sha256=sha256,
        licence="MIT",
        credit="OpenAI (tiktoken)",
    )


ENCODINGS = {
    name: _file(name, sha256)
    for name, sha256 in {
        "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    }.items()
}


class Encoding:
    """A tokenizer. Text that spells a special token is ordinary text to it, as it is to the API."""

    def __init__(self, name: str, path: Path) -> None:
        self._name, self._path = name, path

    @functools.cached_property
    def _loaded(self) -> Any:
        from unittest import mock

        import tiktoken
        from tiktoken_ext import openai_public

        try:
            lines = filter(None, map(bytes.split, self._path.read_bytes().splitlines()))
            ranks = {base64.b64decode(token, validate=True): int(rank) for token, rank in lines}
            if any(bytes([byte]) not in ranks for byte in range(256)):
                raise ValueError("it lacks tokens for single bytes")
            if len(set(ranks.values())) < len(ranks):
                raise ValueError("two tokens have the same rank")
        except ValueError as error:
            raise HayrickError(
                f"{self._name}{TIKTOKEN_SUFFIX} is not a tiktoken file ({first_line(error)}). "
                "Delete it from the mirror and run 'hayrick fetch'."
            ) from None
        # The library keeps an encoding's pattern inside the function that downloads its ranks.
        with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value=ranks):
            return tiktoken.Encoding(**getattr(openai_public, self._name)())

    def encode_ends(self, text: str, tokens: int) -> tuple[int, list[int]]:
        ids = self._loaded.encode_ordinary(text)
        return len(ids), ids

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._loaded.decode(ids))

    def count(self, text: str) -> int:
        return len(self._loaded.encode_ordinary(text))

    def count_draft(self, prompt: Prompt) -> int:
        if prompt.mode == "completion":
            return self.count(prompt.text)
        turns = (self.count(turn["role"]) + self.count(turn["content"]) for turn in prompt.chat())
        return sum(_FRAME_TOKENS + turn for turn in turns) + _FRAME_TOKENS
