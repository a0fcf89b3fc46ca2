"""Target names, sign-in, discovery and SQL. The only importer of databricks-sdk."""
