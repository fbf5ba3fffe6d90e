"""Telling which language a text is in."""

import re

from core.text.terms import words

_SCRIPTS = {
    "Japanese": "[\u3040-\u30ff]",
    "Korean": "[\uac00-\ud7af]",
    "Chinese": "[\u3400-\u9fff]",
    "Cyrillic": "[\u0400-\u04ff]",
    "Greek": "[\u0370-\u03ff]{3}",
    "Arabic": "[\u0600-\u06ff]",
    "Hebrew": "[\u0590-\u05ff]",
    "Indic": "[\u0900-\u0dff]",
    "Thai": "[\u0e00-\u0e7f]",
}
_COMMON_WORDS = {
    "English": "the of and is are to in for with what how does do which that it has on by was",
    "German": "der die das und ist sind nicht mit fur wie welche ein eine von den im zu hat auf",
    "French": "le la les et est sont des une pour quel quelle comment du dans que avec au sur",
    "Spanish": "el la los las y es son una para cual como del que con por se en cuanto tiene",
    "Portuguese": "os e sao uma para qual como do da que com nao em tem um quanto",
    "Italian": "il gli di sono una per quale come della che con non ha quanto",
    "Dutch": "het een van zijn voor welke hoe niet met wat heeft op",
}


def language_of(text: str) -> str:
    """A language or a script. What it cannot tell counts as English."""
    for name, letters in _SCRIPTS.items():
        if len(re.findall(letters, text)) >= 2:
            return name
    own = set(words(text))
    shared = {name: len(own & set(common.split())) for name, common in _COMMON_WORDS.items()}
    best = max(shared, key=shared.__getitem__)
    return best if shared[best] >= 2 else "English"
