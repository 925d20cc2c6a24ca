"""One spelling for the many ways to write a digit, a dash or a word."""

import re
import unicodedata

import regex

MINUS, EM_DASH = "\u2212", "\u2014"

_RAISED = "[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]"
_RAISED_CENTS = re.compile(rf"(?<=\d)([.,]?)({_RAISED}{{2}})(?!{_RAISED})")
# NFKC would make these digits of the number beside them.
_FOOTNOTE = re.compile(rf"{_RAISED}+\u207e?|[\u2460-\u249b]")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# Japanese is often typed with the long vowel sign for a dash.
_VOWEL_AS_DASH = re.compile("(?<![\u3041-\u30ff])\u30fc")
_INVISIBLE = regex.compile(r"\p{Cf}")
_MARKS = str.maketrans(
    dict.fromkeys("\u00ad\u02d7\u058a\u05be\u2010\u2011\u2012\u2013\u2043\u2500", "-")
    | dict.fromkeys("\u2015\u2e3a\u2e3b", EM_DASH)
    | dict.fromkeys("\u2018\u2019\u02bc\u00b4\u2032`\u066c", "'")
    | {"\u2796": MINUS, "\u066b": ".", "\u060c": ",", "\u2044": "/"}
)
_ACCENTS = re.compile("[\u0300-\u036f\u0640\u064b-\u065f]")
_LETTERS = str.maketrans("ıłđø\u064a\u0649\u0643\u0629", "ildo\u06cc\u06cc\u06a9\u0647")
WORD = regex.compile(r"[\p{L}\p{M}]+")
SPREADSHEET_ERROR = regex.compile(
    r"#[¡¿]?\p{L}[\p{L}_./]{1,20}0?[!?]|#\p{L}/\p{L}|#NV|#YOK|#HIÁNYZIK|#NENÍ_K_DISPOZICI"
    r"|#GETTING_DATA|#{3,}|(?:Err|Fehler):\d{3}"
)
"""What a formula that failed leaves in its cell, in any language: #DIV/0!, #N/A, #¡VALOR!."""


def plain(text: str) -> str:
    """With ASCII digits, hyphens and apostrophes, single spaces, and nothing invisible."""
    if not text.isascii():
        text = _RAISED_CENTS.sub(_as_cents, text)
        text = _FOOTNOTE.sub(" ", text).translate(_MARKS)
        text = unicodedata.normalize("NFKC", text).translate(_MARKS)
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
        text = _INVISIBLE.sub("", _VOWEL_AS_DASH.sub("-", text))
    return " ".join(text.split())


def folded(text: str) -> str:
    """In lower case, without accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def _as_cents(raised: re.Match[str]) -> str:
    whole = raised.string[max(raised.start() - 4, 0) : raised.start()]
    mark = raised[1] or ("," if whole.startswith(".") else ".")
    return mark + unicodedata.normalize("NFKC", raised[2])
