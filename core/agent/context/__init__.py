"""What a model is told beside its instructions: gathered, selected, structured and compressed."""
