# doctta-platform sweep vrdu-adbuy
#
# Adapts an extractor of the header fields of television advertising orders from WideOrbit's
# contracts to a pile of two other templates: WideOrbit's invoices and Katz's contracts.

name: vrdu-adbuy
seed: 0

data:
  benchmark: vrdu-adbuy
