"""A report's own words, in the asker's language."""

from dataclasses import dataclass

from core.text.language import language_of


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
MISSING_HEADINGS = frozenset(Headings(*each.split("|")).missing for each in _HEADINGS.values())


def headings_for(question: str, preferred: str | None) -> Headings:
    return Headings(
        *_HEADINGS.get(preferred or language_of(question), _HEADINGS["English"]).split("|")
    )
