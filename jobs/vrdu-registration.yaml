# doctta-platform sweep vrdu-registration
#
# Adapts an extractor of a registrant's name, number, date and signer from one printed form of
# the US foreign agents' register to another: from short forms to amendments.

name: vrdu-registration
seed: 0

data:
  benchmark: vrdu-registration
