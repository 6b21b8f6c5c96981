"""The words that people write in symptom tables as answers, in lower case and normal width."""

import re
from collections.abc import Iterable, Mapping
from string import ascii_lowercase


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip().casefold() for word in text.split(","))


# Missing among answers, but as likely a class among labels: NR is also "no response".
INITIALS = _words("nr, nd, nk, dk, u")
_STATA_MISSING = frozenset(f".{letter}" for letter in ascii_lowercase)
MISSING = _STATA_MISSING.union(INITIALS) | _words(
    "na, n/a, n.a, nan, null, <na>, nat, #n/a, #null!, #value!, #div/0!, #ref!, #name?, ?, ??, ???, "
    "., .., ..., *, n/d, n.d, unk, unknown, not known, missing, not recorded, not done, not "
    "assessed, unsure, not available, not applicable, not reported, not tested, no data, don't know, "
    "refused, 不详, 不詳, 未知, 不明, 缺失, 缺, 未查, 未测, 未做, 未填, "
    "未记录, 不清楚, 不知道, 不适用, 无记录, 无数据, unbekannt, k.a, "
    "fehlt, inconnu, nsp, desconocido, ns/nc, desconhecido, ignorado, sconosciuto, onbekend, "
    "неизвестно, нет данных, not sure, no answer, declined, prefer not to say, prefer not to answer"
)
# Either "absent" or "not recorded": the rest of the column decides.
GAPS = frozenset({"", "-", "--", "---", "/", "\\", "_"})
TICKS = _words("✓, ✔, √, ☑, ✅, ●, ○, v, checked")
CROSSES = _words("x, ×, ✗, ✘, ❌")
NO = _words(
    "no, n, none, absent, nil, never, not at all, not present, negative, neg, false, f, normal, unchecked, ☐, 无, 無, "
    "否, 没有, 无症状, 未见, 阴性, 陰性, 阴, 正常, 从不, なし, いいえ, 없음, 아니오, nein, kein, keine, nie, falsch, "
    "negativ, non, aucun, aucune, absente, jamais, faux, négatif, ausente, ninguno, ninguna, nunca, negativo, falso, "
    "não, nao, nenhum, assente, nessuno, nee, geen, nej, нет, hayır, hayir, yok, negativa"
)
YES = TICKS | _words(
    "yes, y, present, positive, pos, true, t, abnormal, 有, 是, 阳性, 陽性, 阳, 异常, あり, はい, 있음, 예, ja, "
    "j, wahr, vorhanden, positiv, oui, vrai, présent, présente, positif, sí, si, sì, sim, presente, positivo, p, "
    "verdadero, verdadeiro, vero, tak, да, есть, evet, var, positiva"
)
_MILD = "mild, light, 轻, 轻度, 轻微, 輕, 輕度, 軽度, 少量, leicht, gering, léger, légère, leve, lieve, licht, легкая"
_MODERATE = (
    "moderate, mod, medium, 中, 中度, 中等, 中等度, 中量, mittel, mäßig, mässig, modéré, modérée, moderado, moderada, "
    "moderato, moderata, matig, умеренная"
)
_SEVERE = (
    "severe, sev, marked, heavy, 重, 重度, 严重, 嚴重, 大量, schwer, stark, sévère, grave, severo, severa, ernstig, "
    "тяжелая"
)
_EXTREME = "very severe, extreme, 极重, 极重度, sehr schwer, très sévère, muy grave"
_RARELY, _SOMETIMES = "rarely, seldom, almost never, 很少, selten", "sometimes, 有时, manchmal"
_OFTEN, _ALWAYS = "often, frequently, 经常, oft", "always, almost always, almost constantly, very often, 总是, immer"


def _scale(*levels: str, absent: Iterable[str] = NO) -> dict[str, float]:
    graded = {word: float(grade) for grade, level in enumerate(levels, 1) for word in _words(level)}
    return dict.fromkeys(absent, 0.0) | graded


# A word's grade depends on its scale: "quite a bit" is the third of four answers or the fourth of five.
SCALES = (
    _scale(",".join(YES)),
    _scale("o, s"),  # oui and sí, beside N
    _scale("p", absent=["a"]),
    _scale("+, 1+", "++, 2+", "+++, 3+", "++++, 4+") | dict.fromkeys(_words("±, +/-, +-, trace"), 0.5),
    _scale(f"{_MILD}, slight, minimal", _MODERATE, _SEVERE, _EXTREME),
    _scale("slight, minimal, very mild", _MILD, _MODERATE, _SEVERE, _EXTREME),
    _scale("low", "medium, moderate", "high", "very high", absent=["none", "no"]),
    _scale("a little, a little bit", "quite a bit, a lot", "very much"),
    _scale("a little, a little bit", "somewhat, some", "quite a bit, a lot", "very much"),
    _scale("a little, a little bit, slightly, mildly", "moderately", "quite a bit, very, severely", "extremely"),
    _scale(f"{_RARELY}, occasionally, 偶尔", _SOMETIMES, _OFTEN, _ALWAYS),
    _scale(_RARELY, "occasionally, 偶尔", _OFTEN, _ALWAYS),
    _scale(_RARELY, "occasionally, 偶尔", _SOMETIMES, _OFTEN, _ALWAYS),
    _scale("almost never, rarely", "sometimes", "fairly often, often", "very often", "always"),
    _scale("several days", "more than half the days", "nearly every day"),
    _scale(
        "a little of the time", "some of the time", "most of the time", "all of the time", absent=["none of the time"]
    ),
    _scale(
        "disagree, somewhat disagree",
        "neutral, undecided, neither agree nor disagree",
        "agree, somewhat agree",
        "strongly agree",
        absent=["strongly disagree"],
    ),
)
# One answer between no and yes.
PARTLY = SCALES[0] | dict.fromkeys(
    _words(
        f"s, some, somewhat, a little, partly, partial, maybe, possible, suspected, borderline, ±, 可疑, {_SOMETIMES}"
    ),
    0.5,
)
GRADE_WORDS = frozenset().union(*SCALES, PARTLY, CROSSES)
ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
SEXES = dict.fromkeys(_words("m, male, man, 男, 男性, männlich, homme, masculino, hombre, м"), "male") | dict.fromkeys(
    _words("f, w, female, woman, 女, 女性, weiblich, femme, femenino, feminino, mujer, ж"), "female"
)
TOTALS = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|median|sd|count|summe|gesamt|mittelwert|totale|somme|moyenne|suma|"
    r"итого|合计|合計|总计|總計|小计|总和|总数|平均|平均值|均值)\s*(\(.*\))?\s*:?"
)


def scale_of(counts: Mapping[str, int]) -> dict[str, float]:
    """The scale that has the most of these answers, keeps the most of them apart, and skips the fewest grades."""

    def fit(scale: dict[str, float]) -> tuple[float, ...]:
        grades = {scale[word] for word in counts if word in scale}
        return sum(counts[word] for word in counts if word in scale), len(grades), -max(grades, default=0)

    return max([*SCALES, *[PARTLY] * (not YES.isdisjoint(counts))], key=fit)
