# doctta-platform sweep invoices.yaml
#
# Trains on the dataset `invoices`, then searches for the best way to adapt to `march`.

name: invoices

data:
  source: invoices
  target: march

locale: de_DE
fields:
  supplier: text
  number: text
  date: date
  total: {type: amount, description: amount payable}
rules:
  - net <= total

search:
  trials: 3
