"""Which corrected documents teach a model, and which are kept back to check it."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping

from doctta_platform.documents.document import Document
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.templates.grouping import NO_TEMPLATE, Templates, pairs_of

FEWEST_TO_CHECK = 6
"""Fewer corrections than this all teach: two could check nothing, and teach much."""
_TEACHERS_OF_A_TEMPLATE = 3
_ENOUGH, _SHARE, _MOST = 5, 0.25, 100


def checking(
    corrected: Iterable[tuple[str, Document]], learnt: Container[str], pile: Iterable[Document]
) -> set[str]:
    """The keys of those that check. `learnt` have taught some version, and so never can.

    They are taken in the order of their keys, so most keep their side as more are corrected.
    """
    pairs = {key: pairs_of(Page(document)) for key, document in corrected}
    if len(pairs) < FEWEST_TO_CHECK:
        return set()
    templates = Templates.learn([*pairs.values(), *(pairs_of(Page(one)) for one in pile)])
    return _spare({key: templates.of(own) for key, own in pairs.items()}, learnt)


def _spare(template_of: Mapping[str, int], learnt: Container[str]) -> set[str]:
    count, sizes, chosen = len(template_of), Counter(template_of.values()), set[str]()
    wanted = min(max(_ENOUGH, round(_SHARE * count)), count // 2, _MOST)
    for key in (key for key in sorted(template_of) if key not in learnt):
        template = template_of[key]
        if len(chosen) < wanted and (
            template == NO_TEMPLATE or sizes[template] > _TEACHERS_OF_A_TEMPLATE
        ):
            chosen.add(key)
            sizes[template] -= 1
    return chosen
