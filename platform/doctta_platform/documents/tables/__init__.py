"""Reading a table's rows off a page, given how likely each word is to be in each column.

`lines` finds the page's lines and their numbers, `signs` and `body` which lines are rows, and
`columns` which stack of cells is which column. `reading` puts them together. The chances come from
a tagger or, in field_tags/rows.py, from a CSV's rows.
"""
