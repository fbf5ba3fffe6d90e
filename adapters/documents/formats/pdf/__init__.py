"""PDF: from positioned words back to paragraphs, headings and tables."""
