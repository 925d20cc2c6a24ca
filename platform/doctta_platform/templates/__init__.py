"""Learning a pile's templates, and which of their slots holds which field. It needs no labels.

`grouping` finds the templates and their printed words, and `candidates` what is filled in between.
`profiles` keeps what the source showed of each field, `evidence` holds a candidate against that,
and `matching` lets each template's documents vote.
"""
