"""A document's language, by its script and the words of business.

A form has too few sentences for a detector that was trained on prose.
"""

from collections import Counter

import regex

from doctta_platform.documents.values.spelling import WORD, folded

# Without accents. Words that English has too, such as "date" and "total", are left out.
_WORDS = {
    "en": "invoice receipt amount due the and of for with please thank payment balance bill"
    " quantity price number order tax from your statement qty paid ship sold",
    "de": "rechnung rechnungsdatum rechnungsnummer datum betrag gesamt gesamtbetrag summe mwst ust"
    " nettobetrag menge und fur vom bitte zahlbar fallig lieferung lieferdatum quittung kunde"
    " gutschrift preis strasse",
    "fr": "facture montant tva ttc echeance quantite prix pour les avec paiement reglement numero"
    " unitaire merci devis siret recu commande",
    "es": "factura fecha importe iva cantidad precio vencimiento pago para con numero gracias"
    " cliente recibo descripcion",
    "it": "fattura importo iva totale quantita prezzo scadenza pagamento imponibile della numero"
    " cliente ricevuta descrizione",
    "pt": "fatura factura valor iva quantidade preco vencimento pagamento para numero emissao"
    " cliente recibo descricao cnpj",
    "nl": "factuur factuurdatum factuurnummer datum bedrag totaal btw aantal prijs vervaldatum het"
    " voor betalen omschrijving",
    "sv": "faktura fakturadatum datum belopp moms summa antal att betala och forfallodatum kvitto",
    "da": "faktura fakturadato dato beløb moms antal og forfaldsdato betaling cvr",
    "nb": "faktura fakturadato dato beløp mva antall og forfallsdato betaling",
    "fi": "lasku laskun paivamaara yhteensa alv erapaiva summa maara hinta",
    "pl": "faktura razem kwota wystawienia sprzedawca nabywca zaplaty ilosc cena wartosc",
    "cs": "faktura datum celkem castka dph splatnosti dodavatel odberatel cena vystaveni",
    "hr": "racun datum ukupno iznos pdv kolicina cijena oib",
    "hu": "szamla osszesen afa fizetendo kelte vevo mennyiseg",
    "ro": "factura tva furnizor cumparator valoare cantitate pret scadenta",
    "tr": "fatura tarih tarihi toplam kdv tutar miktar fiyat",
    "id": "faktur tanggal jumlah harga ppn pembayaran kepada",
    "ms": "invois tarikh jumlah harga resit bayaran kepada",
    "vi": "hoa ngay thang tien tong thue",
}
_LANGUAGES_OF: dict[str, list[str]] = {}
for _language, _words in _WORDS.items():
    for _word in folded(_words).split():
        _LANGUAGES_OF.setdefault(_word, []).append(_language)

# The first that matches, within each script.
_SCRIPTS = {
    r"\p{Han}\p{Hiragana}\p{Katakana}": {
        "ja": r"[\p{Hiragana}\p{Katakana}円込発]|請求書|領収|令和|平成",
        "zh_Hant_TW": "民國|統一編號|統一發票|[臺台][北中南灣幣]",
        "zh": "[发额币计单价务]",
    },
    r"\p{Hangul}": {"ko": ""},
    r"\p{Thai}": {"th": ""},
    r"\p{Greek}": {"el": ""},
    r"\p{Hebrew}": {"he": ""},
    r"\p{Cyrillic}": {"uk": "[\u0456\u0457\u0454]", "ru": ""},
    r"\p{Arabic}": {"ur": "[ےٹں]", "fa": "[پچژگکی]", "ar": ""},
    r"\p{Devanagari}": {"ne": "मिति|नेपाल", "hi": ""},
}
_LEAST_LETTERS = 3
_LEAST_SHARE = 0.05


def languages_of(text: str) -> tuple[str, ...]:
    """More than one for a document in two languages, or with words that several share."""
    every_word = set(WORD.findall(folded(text)))
    words = every_word & _LANGUAGES_OF.keys()
    counts = Counter(language for word in words for language in _LANGUAGES_OF[word])
    most = max(counts.values(), default=0)
    own = {_LANGUAGES_OF[word][0] for word in words if len(_LANGUAGES_OF[word]) == 1}
    found = [one for one, n in counts.items() if n == most or (one in own and 2 * n >= most)]
    if not text.isascii():
        least = max(_LEAST_LETTERS, _LEAST_SHARE * sum(map(str.isalpha, text)))
        for script, languages in _SCRIPTS.items():
            if len(regex.findall(f"[{script}]", text)) >= least:
                found += [one for one, sign in languages.items() if regex.search(sign, text)][:1]
    # French has the word too, but seldom without any of its own.
    return tuple(sorted(found)) or ("en",) * ("date" in every_word)
