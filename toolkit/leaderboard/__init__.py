"""Submissions, their verification, and the tables and site built from them."""
