"""What a document's values must satisfy, such as `net + tax = total`. It is parsed, never run."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

LONGEST_RULE = 200
_DEEPEST = 10
_ROUNDING = 0.0201
"""Two amounts are equal within two cents."""

_PLAIN_NAME = r"[^\W\d][\w.]*(?: +[\w.]+)*"
_TOKEN = re.compile(
    rf'\s*(?:(?P<number>\d+(?:\.\d+)?%?)|(?P<name>{_PLAIN_NAME}|"[^"]+")'
    r"|(?P<sign><=|>=|==|[-+*/()<>=])|(?P<other>\S))"
)
_AS_TYPED = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u00d7": "*", "\u2212": "-"})
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_COMPARISONS: dict[str, Callable[[float], bool]] = {
    "=": lambda excess: abs(excess) <= _ROUNDING,
    "<=": lambda excess: excess <= _ROUNDING,
    ">=": lambda excess: excess >= -_ROUNDING,
    "<": lambda excess: excess < 0,
    ">": lambda excess: excess > 0,
}

Numbers = Mapping[str, float | None]
"""By variable. A date is its day's number."""


@dataclass(frozen=True)
class Variable:
    name: str
    is_sum: bool = False

    def __str__(self) -> str:
        return f"sum({self.name})" if self.is_sum else self.name


@dataclass(frozen=True)
class Operation:
    sign: str
    left: "Term"
    right: "Term"


Term = float | Variable | Operation


@dataclass(frozen=True)
class ValueRule:
    text: str
    comparison: str
    excess: Term
    """The left side less the right."""

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(_variables(self.excess)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one.name for one in self.variables))

    @property
    def is_equation(self) -> bool:
        return self.comparison == "="

    def holds(self, numbers: Numbers) -> bool | None:
        """None if a value that it needs is missing."""
        excess = _value(self.excess, numbers)
        return None if excess is None else _COMPARISONS[self.comparison](excess)


@lru_cache(maxsize=1024)
def parse_rule(text: str) -> ValueRule:
    """Raises ValueError, which says what is wrong and where."""
    if len(text) > LONGEST_RULE:
        raise ValueError(f"a rule may have at most {LONGEST_RULE} characters")
    parser = _Parser(text)
    left = parser.terms()
    comparison = parser.take("==", *_COMPARISONS) or parser.fail("one of = <= >= < >")
    excess = Operation("-", left, parser.terms())
    if parser.tokens:
        parser.fail("the end of the rule")
    rule = ValueRule(text, comparison.replace("==", "="), excess)
    if not rule.variables:
        raise ValueError("it names no field")
    return rule


def respelt(text: str, spelling: Callable[[str], str]) -> str:
    """The same rule with each field's name as `spelling` has it."""
    names = parse_rule(text).names

    def token(match: re.Match[str]) -> str:
        name = (match["name"] or "").strip('"')
        is_function = match.string[match.end() :].lstrip().startswith("(")
        if name not in names or is_function:
            return match[0]
        return match[0].removesuffix(match["name"]) + quoted(spelling(name))

    return _TOKEN.sub(token, " ".join(text.translate(_AS_TYPED).split()))


def quoted(name: str) -> str:
    return name if re.fullmatch(_PLAIN_NAME, name) else f'"{name}"'


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = list(_TOKEN.finditer(" ".join(text.translate(_AS_TYPED).split())))
        self._depth = 0

    def take(self, *signs: str) -> str | None:
        return (
            self.tokens.pop(0)["sign"] if self.tokens and self.tokens[0]["sign"] in signs else None
        )

    def fail(self, wanted: str) -> str:
        found = repr(self.tokens[0][0].strip()) if self.tokens else "its end"
        raise ValueError(f"expected {wanted}, and found {found}")

    def terms(self) -> Term:
        term = self._factors()
        while sign := self.take("+", "-"):
            term = Operation(sign, term, self._factors())
        return term

    def _factors(self) -> Term:
        term = self._signed()
        while sign := self.take("*", "/"):
            term = Operation(sign, term, self._signed())
        return term

    def _signed(self) -> Term:
        return Operation("-", 0.0, self._operand()) if self.take("-") else self._operand()

    def _operand(self) -> Term:
        if self.take("("):
            if (depth := self._depth) == _DEEPEST:
                raise ValueError(f"its brackets are over {_DEEPEST} deep")
            self._depth += 1
            term, self._depth = self.terms(), depth
        elif self.tokens and (number := self.tokens[0]["number"]):
            del self.tokens[0]
            return float(number.rstrip("%")) / (100 if number.endswith("%") else 1)
        elif (name := self._name()).lower() == "sum" and self.take("("):
            term = Variable(self._name(), is_sum=True)
        else:
            return Variable(name)
        self.take(")") or self.fail("a closing bracket")
        return term

    def _name(self) -> str:
        if not (self.tokens and self.tokens[0]["name"]):
            self.fail("a field's name")
        return self.tokens.pop(0)["name"].strip('"')


def _variables(term: Term) -> Iterator[Variable]:
    if isinstance(term, Operation):
        yield from _variables(term.left)
        yield from _variables(term.right)
    elif isinstance(term, Variable):
        yield term


def _value(term: Term, numbers: Numbers) -> float | None:
    if isinstance(term, Variable):
        return numbers.get(str(term))
    if not isinstance(term, Operation):
        return term
    left, right = _value(term.left, numbers), _value(term.right, numbers)
    if left is None or right is None or (term.sign == "/" and not right):
        return None
    return float(_ARITHMETIC[term.sign](left, right))
