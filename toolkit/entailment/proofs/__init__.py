"""The proof language, and proofs as trees and graphs."""
