"""The turn loop, approvals, stopping and the journal. Knows no widget."""
