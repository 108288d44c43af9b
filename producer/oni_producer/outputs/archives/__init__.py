"""One SQL, JSON or CSV file for each transaction. docs/archives.md is the manual."""
