import random

from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.field_tags.page import Page
from doctta_platform.templates import grouping
from doctta_platform.templates.grouping import NO_TEMPLATE, Templates, pairs_of
from support.bills import NEW, OTHER, OWN, bill
from support.typed_pages import typed_page


def page_of(template, seed):
    return Page(typed_page(bill(template, seed)[0]))


def stranger(seed):
    rng = random.Random(seed)
    words = ("".join(rng.choices("abcdefghij", k=6)) for _ in range(12))
    return Page(typed_page(" ".join(words)))


def groups_of(pages):
    templates = Templates.learn(map(pairs_of, pages))
    return [templates.of(pairs_of(page)) for page in pages]


@given(st.permutations([OWN] * 8 + [NEW] * 6 + [OTHER] * 4 + [None] * 3))
def test_a_pile_in_any_order_falls_into_its_templates_the_largest_first(kinds):
    pages = [page_of(kind, n) if kind else stranger(n) for n, kind in enumerate(kinds)]
    numbers = {OWN: 0, NEW: 1, OTHER: 2, None: NO_TEMPLATE}
    assert groups_of(pages) == [numbers[kind] for kind in kinds]


def test_three_alike_are_no_template_yet():
    assert groups_of([page_of(NEW, seed) for seed in range(3)]) == [NO_TEMPLATE] * 3


def test_printed_words_are_told_from_filled_in_ones():
    pages = [page_of(OTHER, seed) for seed in range(12)]
    printed = Templates.learn(map(pairs_of, pages)).printed_tokens(pages[0], 0)
    words = {token.text: bool(one) for token, one in zip(pages[0].tokens, printed, strict=True)}
    assert all(words[word] for word in ("Delivery", "reference", "raised", "payable"))
    assert not any(one for word, one in words.items() if word.isdecimal())


def test_a_large_pile_is_compared_a_batch_at_a_time_and_a_late_template_is_found(monkeypatch):
    sizes, groups = [], grouping._groups
    monkeypatch.setattr(grouping, "_AT_ONCE", 20)
    monkeypatch.setattr(grouping, "_groups", lambda some: sizes.append(len(some)) or groups(some))
    pages = [page_of(OWN, n) if n % 2 else stranger(n) for n in range(200)]
    pages += [page_of(NEW, n) for n in range(8)]
    assert groups_of(pages) == [NO_TEMPLATE, 0] * 100 + [1] * 8
    assert max(sizes) == 20


def test_many_small_templates_are_found_though_each_batch_has_too_few_of_each(monkeypatch):
    monkeypatch.setattr(grouping, "_AT_ONCE", 60)
    pile = [frozenset(range(10 * (n % 25), 10 * (n % 25) + 8)) for n in range(500)]
    assert len(Templates.learn(pile).printed) == 25
