"""Rules and patterns, which are users' text and must stay that."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from doctta_platform import UserError
from doctta_platform.data.rules import suggested_rules, with_rules
from doctta_platform.documents.values import read_value
from doctta_platform.specs.fields import FieldSettings, rules_of
from doctta_platform.specs.value_rules import parse_rule
from support.invoices import FIELDS

NUMBERS = {"net": 100.0, "tax": 19.0, "total": 119.0, "sum(items.amount)": 100.01, "zero": 0.0}


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("net + tax = total", True),
        ("net+tax==total", True),
        ("total - tax - net = 0", True),
        ("net + tax * 2 = 138", True),
        ("(net + tax) * 2 = 138", False),
        ("net \u00d7 19% = tax", True),
        ("-tax + total \u2265 net", True),
        ("SUM(items.amount) = net", True),
        ("net + 0.03 = sum(items.amount) - 0.01", False),
        ("net < net", False),
        ("net / zero = 1", None),
        ("net + freight = total", None),
    ],
)
def test_a_rule_holds_as_arithmetic_says_within_two_cents(rule, holds):
    assert parse_rule(rule).holds(NUMBERS) is holds


@given(st.text("abc.1 ()+-*/=<>\"'%_[]sum", max_size=40))
def test_any_text_is_a_rule_or_is_refused_with_a_cause(text):
    try:
        assert parse_rule(text).holds({}) is None
    except ValueError as error:
        assert str(error).startswith(("expected", "it"))  # noqa: PT017


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("net + tax", "expected one of = <= >= < >, and found its end"),
        ("net = tax = total", "expected the end of the rule"),
        ("__import__('os').getcwd() = net", "expected one of"),
        ("(" * 20 + "net" + ")" * 20 + " = 1", "over 10 deep"),
        ("net + " * 50 + "net = 1", "at most 200 characters"),
        ("net + vat = total", "there is no field 'vat'; the fields are number, net"),
        ("number = 1", "number is text"),
        ("sum(net) = total", "sum takes a table's column"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises(UserError, match=cause):
        with_rules(FIELDS, [rule])


def test_rules_take_the_fields_own_spelling_add_up_and_can_be_dropped():
    fields = FIELDS | {"Net-Due": FIELDS["net"], "Gross total": FIELDS["net"]}
    first = with_rules(fields, ['"net-due" <= gross TOTAL', "Quantity * price = amount"])
    both = with_rules(first, ["net+tax=total", "net + tax = total"])
    assert {one.text for one in rules_of(both)} == {
        '"Net-Due" <= Gross total',
        "items.quantity * items.price = items.amount",
        "net + tax = total",
    }
    assert [one.text for one in rules_of(with_rules(both, ["none", "net > 0"]))] == ["net > 0"]


def test_a_rule_that_holds_only_because_of_zeros_is_not_suggested():
    exempt = [{"net": str(n), "tax": "0", "total": str(n)} for n in range(10, 20)]
    taxed = [{"net": str(10 * n), "tax": str(n), "total": str(11 * n)} for n in range(10, 20)]
    assert suggested_rules(exempt, FIELDS) == []
    assert suggested_rules(exempt + taxed, FIELDS) == ["net + tax = total"]


VENDORS = {"known": ["Müller & Söhne GmbH", "Talwind Papier AG", "Depot 12 North"]}


@pytest.mark.parametrize(
    ("field", "text", "value", "reason"),
    [
        ("iban", "gb82 west 1234 5698 7654 32", "GB82WEST12345698765432", None),
        ({"type": "IBAN"}, "GB82 WEST 1234 5698 7654 33", None, "its check digits are wrong"),
        ("iban,optional", "12345", None, "it is not shaped like an IBAN"),
        (r"optional,pattern:RE-\d{2,4}", "RE- 2041", "RE-2041", None),
        (r"pattern:RE|PO", "REX", None, "it does not match the field's pattern"),
        # A backtracking engine would take longer than the universe has had.
        (r"pattern:(a+)+b", "a" * 200, None, "it does not match the field's pattern"),
        (VENDORS, "MULLER SOHNE GMBH", "Müller & Söhne GmbH", None),
        (VENDORS, "Talwind Papler AG", "Talwind Papier AG", None),
        (VENDORS, "Talwind Papier KG", None, "it is none of the field's known values"),
        (VENDORS, "Depot 13 North", None, "it is none of the field's known values"),
    ],
)
def test_checked_text_is_normalised_or_gets_a_reason(field, text, value, reason):
    read = read_value(text, FieldSettings.model_validate(field))
    assert (read.value, read.reason) == (value, reason)


@pytest.mark.parametrize(
    "field", ["pattern:a)(b", r"pattern:(a)\1", "pattern:(a{999}){999}", "date,iban", "list:x.txt"]
)
def test_an_unusable_declaration_is_refused(field):
    with pytest.raises(ValidationError):
        FieldSettings.model_validate(field)
