ALTER TABLE contradictions ADD dismissed boolean NOT NULL DEFAULT false;
