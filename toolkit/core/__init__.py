"""What every layer shares: errors, records, places on disk and hashes."""
