"""Results as they are kept: Parquet parts, the manifest, and the commit of a folder."""
