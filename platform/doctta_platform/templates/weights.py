from collections import defaultdict

ALONE = defaultdict(float)
WITH_VOTES = defaultdict(float)
