"""Artifacts as PDF and DOCX files."""
