"""`compare`: the measures of many results in one table."""
