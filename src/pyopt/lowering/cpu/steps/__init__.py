"""The single steps from which a user makes a schedule. Each does what its options say, and chooses nothing itself."""
