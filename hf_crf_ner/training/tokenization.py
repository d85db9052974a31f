"""Tokenizers made for tagging: one token a character, or a word. They are plain `tokenizer.json` files."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from string import ascii_letters, digits
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.encoding import EVERY_CHARACTER, readable
from hf_crf_ner.model.ngram_index import MAX_VOCABULARY

TOKENIZATIONS = ("auto", "character", "subword", "word")
_SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
_FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in ascii_letters + digits}
_LOOK_ALIKES = {"“": '"', "”": '"', "‘": "'", "’": "'", "—": "-", "–": "-", "…": "."}
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana, Chinese characters


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether the texts are mostly in a script that puts no spaces between words."""
    sample = " ".join(text[:1000] for text in texts[:: len(texts) // 1000 + 1])
    return len(_UNSPACED_SCRIPT.findall(sample)) >= len(re.findall(r"[A-Za-z\u00c0-\u06ff]+", sample))


def _character_normalizer(lower_case: bool, look_alikes: dict[str, str]) -> normalizers.Normalizer:
    """Strictly one character for one, which NFKC and BERT's own normalizer are not."""
    steps: list[Any] = [normalizers.Replace("İ", "i"), normalizers.Lowercase()] if lower_case else []
    widths = {wide: plain for wide, plain in _FULL_WIDTH.items() if not (lower_case and plain.isupper())}
    steps += [normalizers.Replace(old, new) for old, new in (widths | look_alikes).items()]
    return normalizers.Sequence([*steps, normalizers.Replace(Regex(r"\s"), " ")])


def _assemble(vocabulary: dict[str, int], normalizer: Any, by_character: bool, specials: dict[str, str]) -> Any:
    # WordPiece and not WordLevel: the stock pipeline then knows that each token is a word.
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token=specials["unk_token"]))
    if by_character:
        backend.normalizer = normalizer
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(EVERY_CHARACTER), "isolated")
        backend.decoder = decoders.Fuse()
    else:
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    first, last = specials["cls_token"], specials["sep_token"]
    backend.post_processor = processors.BertProcessing((last, vocabulary[last]), (first, vocabulary[first]))
    return PreTrainedTokenizerFast(tokenizer_object=backend, split_special_tokens=True, **specials)


class NewVocabulary:
    """Collects the tokens of a model without a transformer."""

    def __init__(self, by_character: bool) -> None:
        self.by_character, self._normalizer = by_character, _character_normalizer(True, {})
        self.ids = {token: index for index, token in enumerate(_SPECIAL_TOKENS.values())}

    def normalize(self, token: str) -> str:
        return self._normalizer.normalize_str(readable(token)) if self.by_character else token

    def add_texts(self, texts: Iterable[str]) -> None:
        if self.by_character:
            counts = Counter("".join(texts))
        else:
            split = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
            counts = Counter(word for text in texts for word, _ in split(readable(text)))
        # Sorted, since in order of appearance the rare tokens would spell out pieces of the training text.
        self.add_tokens(
            sorted(self.normalize(token) for token, _ in counts.most_common(MAX_VOCABULARY - len(self.ids)))
        )

    def add_tokens(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            if len(self.ids) < MAX_VOCABULARY:
                self.ids.setdefault(token, len(self.ids))

    def tokenizer(self) -> Any:
        return _assemble(self.ids, self._normalizer, self.by_character, _SPECIAL_TOKENS)


def backbone_tokenizer(tokenizer: Any, tokenization: str, texts: Sequence[str]) -> Any:
    """The backbone's own tokenizer, or one with a token a character over the same vocabulary."""
    word_piece = isinstance(tokenizer.backend_tokenizer.model, models.WordPiece)
    if tokenization == "word":
        raise InputError("a transformer has its own vocabulary: use --tokenization subword or character")
    if tokenization == "character" and not word_piece:
        raise InputError("--tokenization character needs a WordPiece backbone such as BERT; use subword")
    if tokenization == "subword" or (tokenization == "auto" and not (word_piece and is_unspaced(texts))):
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
        return tokenizer

    vocabulary = tokenizer.backend_tokenizer.get_vocab(with_added_tokens=True)
    if " " not in vocabulary and "[unused1]" in vocabulary:
        vocabulary[" "] = vocabulary.pop("[unused1]")
    look_alikes = {old: new for old, new in _LOOK_ALIKES.items() if old not in vocabulary and new in vocabulary}
    specials = {name: str(getattr(tokenizer, name)) for name in _SPECIAL_TOKENS}
    return _assemble(vocabulary, _character_normalizer("A" not in vocabulary, look_alikes), True, specials)
