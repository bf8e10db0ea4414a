"""Where tables come from: a folder, data frames or a SQL database."""
