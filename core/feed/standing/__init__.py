"""How an item stands to what the channel knows: new, known, an update or a conflict."""
