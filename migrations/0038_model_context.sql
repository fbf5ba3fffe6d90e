-- Set when a prompt was too long for the server: how many characters would have fitted.
ALTER TABLE model_calls ADD context_chars integer;
CREATE INDEX ON model_calls (model, called_at) WHERE context_chars IS NOT NULL;
