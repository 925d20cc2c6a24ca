"""The countries that a document's addresses, accounts and tax numbers are in."""

import re

from doctta_platform.documents.values.locales import currencies_by_territory

_STATES = "AK AZ CT DC FL GA IA IL KS KY MN NC ND NH NJ NM NV NY OH SD TN TX UT VT WI WV WY CA WA"
# These are also words or other countries' codes, so they count only after a comma.
_STATES_OR_WORDS = "AL AR CO DE HI ID IN LA MA MD ME MI MO MS MT NE OK OR PA RI SC VA"
_PATTERNS = {
    "US": rf"(?:\b(?:{_STATES.replace(' ', '|')})|, ?(?:{_STATES_OR_WORDS.replace(' ', '|')}))"
    r"[.,]? \d{5}(?:-\d{4})?\b|\bUSA\b|\bU\.S\.A\b|(?i:\bunited states\b)",
    "GB": r"\b[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}\b(?<![MK][LG])|\bGB ?\d{3} ?\d{4}"
    r"|(?i:\bunited kingdom\b|\bsort code\b)|\+44\b",
    "CA": r"\b[ABCEGHJ-NPRSTVXY]\d[A-Z] ?\d[A-Z]\d\b|\b(?:HST|QST|TVQ)\b|(?i:\bcanada\b)",
    "AU": r"\b(?:NSW|VIC|QLD|TAS|ACT),? \d{4}\b|\b(?:ABN|BSB):? ?\d|(?i:\baustralia\b)|\+61\b",
    "NZ": r"(?i:\bnew zealand\b)|\bNZBN\b|\+64\b",
    "SG": r"(?i:\bsingapore\b|\bpte\.? ltd\b)|\bUEN\b|\+65\b",
    "MY": r"(?i:\bmalaysia\b|\bsdn\.? bhd\b)|\+60\b",
    "HK": r"(?i:\bhong kong\b)|\+852\b",
    "IE": r"(?i:\bireland\b)|\+353\b",
    "IN": r"\b(?:GSTIN|IFSC)\b|(?i:\bindia\b|\bpvt\.? ltd\b)|\+91\b",
    "ZA": r"(?i:\bsouth africa\b)|\+27\b",
    "MX": r"(?i:\bm[eé]xico\b)(?<!(?i:new mexico))|\bCFDI\b|\+52\b",
    "CH": r"\bCHE?-\d{3}|\+41\b",
}
_COMPILED = {territory: re.compile(pattern) for territory, pattern in _PATTERNS.items()}
_IBAN = re.compile(r"\bIBAN:? ?([A-Z]{2}) ?\d\d")
_DOMAIN = re.compile(r"(?:@|\bwww\.)[a-z\d.-]{1,60}\.([a-z]{2})(?![\w-]|\.\w)", re.IGNORECASE)
_SOLD_WORLDWIDE = {"AI", "CC", "CO", "FM", "IO", "LY", "ME", "TO", "TV"}


def territories_in(text: str) -> frozenset[str]:
    found = {territory for territory, pattern in _COMPILED.items() if pattern.search(text)}
    domains = {domain.upper().replace("UK", "GB") for domain in _DOMAIN.findall(text)}
    coded = (domains - _SOLD_WORLDWIDE) | set(_IBAN.findall(text))
    return frozenset(found | (coded & currencies_by_territory().keys()))
