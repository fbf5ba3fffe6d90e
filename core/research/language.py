"""The asker's language, and a report's own words in it."""

import re
from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class Headings:
    code: str  # ISO 639
    answer: str
    findings: str
    disagreements: str
    risks: str
    actions: str
    missing: str
    sources: str


_HEADINGS = {
    "English": "en|Answer|Findings|Where sources disagree|Risks|Next actions"
    "|What could not be found|Sources",
    "German": "de|Antwort|Ergebnisse|Wo sich Quellen widersprechen|Risiken|Nächste Schritte"
    "|Was nicht zu finden war|Quellen",
    "French": "fr|Réponse|Constats|Désaccords entre les sources|Risques|Prochaines étapes"
    "|Ce qui reste introuvable|Sources",
    "Spanish": "es|Respuesta|Hallazgos|Discrepancias entre fuentes|Riesgos|Próximos pasos"
    "|Lo que no se encontró|Fuentes",
    "Portuguese": "pt|Resposta|Resultados|Divergências entre fontes|Riscos|Próximos passos"
    "|O que não foi encontrado|Fontes",
    "Chinese": "zh|结论|发现|来源之间的分歧|风险|下一步|未能找到的内容|来源",
    "Japanese": "ja|結論|調査結果|情報源の相違|リスク|次のアクション|見つからなかったこと|情報源",
    "Korean": "ko|결론|조사 결과|출처 간 불일치|위험|다음 단계|찾지 못한 내용|출처",
}


def headings_for(question: str) -> Headings:
    return Headings(*_HEADINGS.get(language_of(question), _HEADINGS["English"]).split("|"))
