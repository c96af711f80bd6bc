"""Schedule state and the ledger. All SQL lives here."""
