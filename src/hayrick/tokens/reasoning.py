"""Learn how a model marks its reasoning, from its chat template and its tokenizer."""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError
from hayrick.core.files import read_json, write_json
from hayrick.core.fingerprint import code_fingerprint
from hayrick.core.reasoning import KNOWN_MARKERS, Markers, ReasoningStyle
from hayrick.core.tokenizers import TokenizerFiles
from hayrick.storage.store import Store
from hayrick.tokens.counts import open_model_tokenizer

_TAG = re.compile(r"<[^<>\s]{2,40}>|\[/?[A-Z_]{3,30}]")
_CLOSING = re.compile(r"/|(?<![a-z])(?:end|close|suffix)(?![a-z])")
_NO_PART_OF_A_NAME = re.compile(
    r"(?<![a-z])(?:begin|start|end|open|close|prefix|suffix|of)(?![a-z])|[\W_]"
)
_ABOUT_REASONING = re.compile("think|thought|reason|analy|scratch|reflect")
_QUESTION = {"role": "user", "content": "?"}
_THOUGHT, _ANSWER = "THE-THOUGHT", "THE-ANSWER"


def reasoning_style(
    files: TokenizerFiles | None, options: Mapping[str, Any], store: Store
) -> ReasoningStyle:
    """The style when the template is given `options`. The store remembers it."""
    style = ReasoningStyle()
    if files and not files.encoding:

        def make(path: Path) -> None:
            write_json(path, _style_of(open_model_tokenizer(files, store).loaded, options))

        with contextlib.suppress(HayrickError):  # Whatever needs the tokenizer will say so.
            key = [code_fingerprint(), files.id, options]
            style = read_json(store.made("reasoning", key, make), ReasoningStyle)
    switched_off = any(options.get(name) is False for name in ("enable_thinking", "thinking"))
    return replace(style, state=style.state or "off") if switched_off else style


def _style_of(tokenizer: Any, options: Mapping[str, Any]) -> ReasoningStyle:
    def render(*turns: Mapping[str, str]) -> str:
        try:
            settings = {**options, "tokenize": False, "add_generation_prompt": not turns}
            return str(tokenizer.apply_chat_template([_QUESTION, *turns], **settings)).rstrip()
        except Exception:  # A template is a program, and a base model has none.
            return ""

    prompt, added = render(), list(tokenizer.get_added_vocab())
    tags = {*added, *_TAG.findall(str(tokenizer.chat_template))}
    markers = [pair for pair in KNOWN_MARKERS if pair[1] in tags]
    markers += [pair for pair in _pairs(tags) if _ABOUT_REASONING.search(pair[0].lower())]

    # A template that writes out an earlier turn's reasoning shows both markers.
    fields = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
    turn = render({"role": "assistant", "content": _ANSWER, **fields}).partition(_ANSWER)[0]
    before, thought, after = turn.partition(_THOUGHT)
    if thought and _TAG.search(after):
        own = before.removeprefix(prompt).strip() if before.startswith(prompt) else ""
        markers.append((own or (_TAG.findall(before) or [""])[-1], after.strip()))

    # So does a tag that the prompt leaves open, unless a finished answer stands inside it.
    last = (_TAG.findall(prompt) or [""])[-1]
    if last and prompt.endswith(last) and not turn.rstrip().endswith(last):
        closers = {*tags, f"</{last[1:]}"} if re.fullmatch(r"<[\w:-]+>", last) else tags
        markers += [pair for pair in _pairs({last, *closers}) if pair[0] == last]

    opened = prompt.endswith(tuple(opener for opener, _ in (*markers, *KNOWN_MARKERS) if opener))
    closed = prompt.endswith(tuple(closer for _, closer in markers))
    special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    return ReasoningStyle(
        markers=tuple(dict.fromkeys(markers)),
        state="off" if closed else "open" if opened else None,
        vanishing=any(
            not _TAG.sub(lambda tag: "" if tag[0] in special else tag[0], closer).strip()
            for _, closer in markers
        ),
    )


def _pairs(tags: Collection[str]) -> list[Markers]:
    """Each opening tag with a closing one of the same name, such as <a> and </a>."""
    closers = {_name(tag): tag for tag in sorted(tags) if _CLOSING.search(tag.lower())}
    openers = (tag for tag in sorted(tags) if not _CLOSING.search(tag.lower()))
    return [(tag, closers[_name(tag)]) for tag in openers if _name(tag) and _name(tag) in closers]


def _name(tag: str) -> str:
    return _NO_PART_OF_A_NAME.sub("", tag.lower())
