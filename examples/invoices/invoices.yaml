# doctta-platform sweep invoices.yaml
#
# Trains on the dataset `labelled`, then searches for the best way to adapt to `march`.

name: invoices

data:
  source: labelled
  target: march

locale: de_DE
fields:
  supplier: text
  number: text
  date: date
  total: amount

source:
  epochs: 15

search:
  trials: 3
