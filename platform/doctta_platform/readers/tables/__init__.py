"""Tables of the values that documents hold, as CSV files or workbooks."""
