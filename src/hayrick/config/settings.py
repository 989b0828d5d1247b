"""Every section of `params.yaml` but `models`. docs/configuration.md describes each setting."""

from __future__ import annotations

import codecs
import contextlib
import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from hayrick.core.baselines import DEFAULT_RETRIEVAL_TOKENS, MIN_RETRIEVAL_TOKENS
from hayrick.core.errors import ArgumentError, HayrickError, suggest
from hayrick.core.lengths import parse_length, parse_level
from hayrick.core.sources import mirror_folder

AUTO, MAX_QUESTIONS_PER_HAYSTACK = "auto", 100
MAX_SAMPLES, MAX_REPEATS = 1_000_000, 1000


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _as_text(value: Any) -> Any:
    """Turn a number back into text, since YAML reads an unquoted `1234567` as a number."""
    return str(value) if isinstance(value, int) else value


def _as_share(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", value)):
        return float(found[1]) / 100
    if isinstance(value, int | float) and value > 1:
        raise ValueError("it should be from 0 to 1, or a percentage such as 50%")
    return value


def _check_questions(value: Any) -> Any:
    if _not_a_switch(value) not in (AUTO, *range(1, MAX_QUESTIONS_PER_HAYSTACK + 1)):
        raise ValueError(f"it should be from 1 to {MAX_QUESTIONS_PER_HAYSTACK}, or {AUTO}")
    return value


def _as_retrieval_budget(value: Any) -> int | None:
    if isinstance(value, bool):
        return DEFAULT_RETRIEVAL_TOKENS if value else None
    with contextlib.suppress(ValueError):
        if (tokens := parse_length(value)) >= MIN_RETRIEVAL_TOKENS:
            return tokens
    raise ValueError(
        f"it should be true, false, or a budget of at least {MIN_RETRIEVAL_TOKENS} tokens, "
        "such as 2k"
    )


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _codec_name(name: str) -> str:
    try:
        "a".encode(name)  # Codecs that are not for text, such as base64, fail here.
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not an encoding. Write one like windows-1250") from None
    return codecs.lookup(name).name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else [str(word) for word in _as_list(value)]


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Encoding = Annotated[Text, AfterValidator(_codec_name)]
Count = Annotated[int, BeforeValidator(_not_a_switch), Field(ge=1)]
Whole = Annotated[int, BeforeValidator(_not_a_switch), Field(ge=0)]
Amount = Annotated[float, BeforeValidator(_not_a_switch), Field(ge=0, allow_inf_nan=False)]
Share = Annotated[Amount, Field(le=1), BeforeValidator(_as_share)]
Seconds = Annotated[Amount, Field(gt=0, le=1_000_000)]
Size = Annotated[int, BeforeValidator(parse_length)]
Level = Annotated[int, BeforeValidator(parse_level)]  # The length of a dataset.
Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
Listed = BeforeValidator(_as_list)


class SettingError(HayrickError):
    """A bad setting. `path` has the keys that lead to it."""

    def __init__(self, where: str, path: list[str], reason: str) -> None:
        super().__init__(": ".join(filter(None, [where, ".".join(path), reason])))
        self.path, self.reason = path, reason


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        """Refuse an unknown key, and read `null` as "the default"."""
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields and cls.model_config.get("extra") != "allow":
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def parse(cls, given: object, where: str) -> Self:
        """Check the settings. A message about one of them starts with `where`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise SettingError(where, *_explain_invalid(error)) from None

    @classmethod
    def from_arguments(cls, given: Mapping[str, Any]) -> Self:
        """Check settings that were given as flags or Python arguments of the same names."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            path, reason = _explain_invalid(error)
            raise ArgumentError(path[0], reason) from None


class TaskSettings(Section):
    lengths: Annotated[tuple[Level, ...], Listed, Field(min_length=1)] | None = None
    samples: Annotated[Count, Field(le=MAX_SAMPLES)] | None = None
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] | None = None
    questions_per_haystack: Annotated[int | str, BeforeValidator(_check_questions)] | None = None
    max_words: Size | None = None
    seed: Annotated[Whole, Field(lt=2**32)] | None = None
    scorer: str | None = None
    documents: Text | None = None
    expectations: Text | None = None


class Override(TaskSettings):
    """Settings for one suite or task. Further keys are that task's own options."""

    model_config = ConfigDict(extra="allow")


class QuestionSettings(Section):
    """A table of the user's questions, from a file or from a Hub dataset."""

    file: Text | None = None
    sheet: Text | None = None
    encoding: Encoding | None = None
    dataset: Text | None = None
    config: Text | None = None
    split: Text | None = None
    revision: Text | None = None
    columns: dict[str, Text] = Field(default_factory=dict)
    documents: Text | None = None
    scorer: Annotated[
        Literal["substring", "exact", "f1", "choice", "judge", "likelihood"],
        BeforeValidator(_lower_case),
    ] = "substring"
    depths: Annotated[tuple[Share, ...], Listed, Field(min_length=1, max_length=101)] = (
        0,
        0.25,
        0.5,
        0.75,
        1,
    )
    control: bool = True
    retrieval: Annotated[int | None, BeforeValidator(_as_retrieval_budget)] = None  # In tokens.

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if bool(self.file) == bool(self.dataset):
            raise ValueError("give either a 'file' or a Hub 'dataset'")
        foreign = ("config", "split", "revision") if self.file else ("sheet",)
        if wrong := [name for name in foreign if getattr(self, name)]:
            raise ValueError(
                f"'{wrong[0]}' can only be used with '{'dataset' if self.file else 'file'}'"
            )
        return self


def _check_task_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise ValueError("a name has at most 60 letters, digits, '_', '-' and '.'")
    return name


def _check_mirror(written: str) -> str:
    mirror_folder(written)
    return written


class DataSettings(TaskSettings):
    tasks: Annotated[tuple[str, ...], Listed, Field(min_length=1)] = ("starter",)
    mirror: Annotated[Text, AfterValidator(_check_mirror)] | None = None
    push_downloads: bool = True
    encoding: Encoding | None = None
    overrides: dict[str, Override] = Field(default_factory=dict)
    questions: dict[Annotated[Text, AfterValidator(_check_task_name)], QuestionSettings] = Field(
        default_factory=dict
    )


class ScheduleSettings(Section):
    cron: Text | None = None
    fresh: Annotated[tuple[Text, ...], Listed] = ()


class GateSettings(Section):
    baseline: Text
    threshold: Annotated[Amount, Field(lt=1)] = 0.02
    alpha: Annotated[Amount, Field(gt=0, lt=1)] = 0.05


def _explain_invalid(error: ValidationError) -> tuple[list[str], str]:
    """The keys that lead to the first bad setting, and what is wrong with it."""
    problem = error.errors()[0]
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        reason = "this setting is required"
    elif problem["type"] in ("model_type", "dict_type"):
        reason = "it should be a mapping of 'key: value' lines"
    elif problem["type"] == "too_short":
        reason = "it cannot be empty"
    reason = reason.replace("Input should", "it should")
    return path, reason if reason.endswith(("?", ".")) else f"{reason}."
