-- The readers now keep the addresses of links, so what may hold any is read again.
UPDATE documents SET reread_at = 'epoch' WHERE reread_at IS NULL AND id IN (
    SELECT document_id FROM document_names WHERE key !~ '\.(pdf|csv|tsv|xlsx|pptx)$');

-- A cached page's text is now only in its blocks, which those from 0.2.0 lack.
DELETE FROM pages WHERE coalesce(download -> 'blocks', '[]') = '[]';
