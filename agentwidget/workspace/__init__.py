"""Target names, sign-in, discovery and traces. The only importer of databricks-sdk."""
