"""Making data sets of tables and arrays, and adding new rows to a stored one."""
