"""A user's rules, checked against the fields; and the rules that labelled values suggest."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, permutations

from doctta_platform.data.column_types import suggested_type
from doctta_platform.documents.field_tags import meanings_of, rows_in, values_in
from doctta_platform.errors import UserError
from doctta_platform.specs.fields import (
    Fields,
    FieldType,
    heading_of,
    rules_of,
    table_of,
    table_ruled_by,
    tables_of,
)
from doctta_platform.specs.value_rules import Numbers, ValueRule, parse_rule, quoted, respelt
from doctta_platform.store.datasets import Dataset
from doctta_platform.tasks.fields.rules import as_number

MOST_RULES = 50
NO_RULES = "none"

_MOST_FIELDS, _MOST_DOCUMENTS, _MOST_ROWS = 10, 100, 300
_FEWEST_CASES, _KEPT = 5, 0.9


def parsed_rules(texts: Sequence[str], fields: Fields) -> list[ValueRule]:
    """With the fields' own spelling. A column may go without its table's name."""

    def spelling(name: str) -> str:
        whole = [one for one in fields if one.casefold() == name.casefold()]
        short = [
            n for n in fields if fields[n].column and heading_of(n).casefold() == name.casefold()
        ]
        if name not in fields and len(whole or short) != 1:
            there = ", ".join(map(quoted, fields)) or "none"
            raise ValueError(f"there is no field {name!r}; the fields are {there}")
        return name if name in fields else (whole or short)[0]

    rules = []
    for text in (one for one in texts if one.strip().lower() != NO_RULES):
        try:
            rules.append(parse_rule(respelt(text, spelling)))
        except ValueError as error:
            raise UserError(f"the rule {text[:80]!r}: {error}") from None
    return rules


def with_rules(
    fields: Fields, texts: Sequence[str], type_of: Callable[[str], FieldType] = lambda name: "text"
) -> Fields:
    """These join the rules that the fields have or, with `none` among them, replace those.

    A field of text that one names gets the `type_of` its values.
    """
    keeps = NO_RULES not in (text.strip().lower() for text in texts)
    rules = {
        one.text.replace(" ", ""): one
        for one in (*parsed_rules(texts, fields), *(rules_of(fields) if keeps else ()))
    }
    if len(rules) > MOST_RULES:
        raise UserError(f"there are {len(rules)} rules, and the limit is {MOST_RULES}")
    untyped = {
        name for rule in rules.values() for name in rule.names if fields[name].may_be_retyped
    }
    fields = fields | {n: fields[n].model_copy(update={"type": type_of(n)}) for n in untyped}
    for rule in rules.values():
        if problem := _misfit(rule, fields):
            raise UserError(f"the rule {rule.text!r}: {problem}")
    return {
        name: field.model_copy(
            update={"rules": tuple(sorted(r.text for r in rules.values() if r.names[0] == name))}
        )
        for name, field in fields.items()
    }


def stored_type(dataset: Dataset, name: str) -> FieldType:
    """That of a field's labelled values, as a rule would count with them."""
    ids = {one.id for one in dataset.entries if one.labels_key}
    documents = islice(dataset.documents(ids), _MOST_DOCUMENTS)
    cells = [cell for one in documents for cell in values_in(one.fields.get(name, ""))]
    return suggested_type(name, cells, is_counted=True)


def _misfit(rule: ValueRule, fields: Fields) -> str | None:
    for variable in rule.variables:
        name, field = variable.name, fields[variable.name]
        if field.type == "text":
            return f'{name} is text; declare it with --field "{name}=amount" or "{name}=date"'
        if variable.is_sum and not (field.column and field.type == "amount"):
            return f"sum takes a table's column of amounts, and {name} is none"
        if field.repeated and not field.column:
            return f"{name} has several values; make it a column with --table"
    rows = {table_of(v.name) for v in rule.variables if fields[v.name].column and not v.is_sum}
    return "it mixes the rows of two tables" if len(rows) > 1 else None


def suggested_rules(documents: Iterable[Mapping[str, str]], fields: Fields) -> list[str]:
    """Those that nearly all of the documents' values keep, and that are not declared yet."""
    typed = {
        n: one for n, one in fields.items() if one.type != "text" and one.column == one.repeated
    }
    whole, rows = list[Numbers](), list[Numbers]()

    def numbers(values: Mapping[str, str]) -> dict[str, float | None]:
        meanings = {
            name: meanings_of(values[name], typed[name]) for name in values if name in typed
        }
        return {name: as_number(own[0][1]) for name, own in meanings.items() if own}

    for values in islice(documents, _MOST_DOCUMENTS):
        own = numbers({name: values[name] for name in values if not fields[name].column})
        for columns in tables_of(typed).values():
            rows += (items := list(map(numbers, rows_in(values, columns))))
            own |= {f"sum({n})": sum(row.get(n) or 0 for row in items) for n in columns if items}
        whole.append(own)
    declared, found = {frozenset(one.names) for one in rules_of(fields)}, []
    for rule in map(parse_rule, _conceivable(typed)):
        cases = rows[:_MOST_ROWS] if table_ruled_by(rule, fields) else whole
        if frozenset(rule.names) not in declared and _is_kept(rule, cases):
            declared.add(frozenset(rule.names))
            found.append(rule.text)
    return found


def _conceivable(fields: Fields) -> Iterator[str]:
    def named(among: Fields, kind: str, column: bool) -> list[str]:
        own = (n for n, one in among.items() if (one.type, one.column) == (kind, column))
        return [quoted(name) for name in own if len(name) <= 50 and '"' not in name][:_MOST_FIELDS]

    def triples(names: list[str], sign: str) -> Iterator[str]:
        for first, second in combinations(names, 2):
            yield from (f"{first} {sign} {second} = {n}" for n in names if n not in (first, second))

    amounts = named(fields, "amount", False)
    yield from triples(amounts, "+")
    for columns in tables_of(fields).values():
        own = named(columns, "amount", True)
        yield from (f"sum({column}) = {name}" for column in own for name in amounts)
        yield from (rule for sign in "*+" for rule in triples(own, sign))
    yield from (f"{a} <= {b}" for a, b in permutations(named(fields, "date", False), 2))


def _is_kept(rule: ValueRule, cases: Sequence[Numbers]) -> bool:
    """Where values are 0, 1 or alike, many rules hold by chance."""
    judged = [(one, holds) for one in cases if (holds := rule.holds(one)) is not None]
    kept = [[one[str(variable)] for variable in rule.variables] for one, holds in judged if holds]
    is_a_sum = rule.variables[0].is_sum
    telling = [v for v in kept if {0, 1}.isdisjoint(v) and (is_a_sum or len({*v}) == len(v))]
    return len(telling) >= _FEWEST_CASES and len(kept) >= _KEPT * len(judged)
