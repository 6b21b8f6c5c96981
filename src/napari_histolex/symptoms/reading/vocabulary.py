"""The words that people write in symptom tables and their headers, in lower case and normal width."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text.split(","))


# Missing among answers, but as likely a class among labels: NR is also "no response".
INITIALS = _words("nr, nd, nk, dk, u")
MISSING = INITIALS | _words(
    "na, n/a, n.a, nan, null, <na>, nat, #n/a, #null!, #value!, #div/0!, #ref!, #name?, ?, ??, ???, ., .., ..., "
    "*, n/d, n.d, unk, unknown, not known, missing, not recorded, not done, not assessed, unsure, "
    "not available, not applicable, not reported, not tested, no data, don't know, refused, 不详, 不詳, 未知, 不明, "
    "缺失, 缺, 未查, 未测, 未做, 未填, 未记录, 不清楚, 不知道, 不适用, 无记录, 无数据, unbekannt, k.a, fehlt, inconnu, "
    "nsp, desconocido, ns/nc, desconhecido, ignorado, sconosciuto, onbekend, неизвестно, нет данных"
)
# Either "absent" or "not recorded": the rest of the column decides.
GAPS = frozenset({"", "-", "--", "---", "/", "\\", "_"})
TICKS = _words("✓, ✔, √, ☑, ✅, ●, ○, v, checked")
CROSSES = _words("x, ×, ✗, ✘, ❌")
NO = _words(
    "no, n, none, absent, nil, never, not at all, not present, negative, neg, false, f, normal, unchecked, ☐, 无, 無, "
    "否, 没有, 无症状, 未见, 阴性, 陰性, 阴, 正常, 从不, なし, いいえ, 없음, 아니오, nein, kein, keine, nie, falsch, "
    "negativ, non, aucun, aucune, absente, jamais, faux, négatif, ausente, ninguno, ninguna, nunca, negativo, falso, "
    "não, nao, nenhum, assente, nessuno, nee, geen, nej, нет, hayır, hayir, yok"
)
YES = TICKS | _words(
    "yes, y, present, positive, pos, true, t, abnormal, 有, 是, 阳性, 陽性, 阳, 异常, あり, はい, 있음, 예, ja, "
    "j, wahr, vorhanden, positiv, oui, vrai, présent, présente, positif, sí, si, sì, sim, presente, positivo, p, "
    "verdadero, verdadeiro, vero, tak, да, есть, evet, var"
)
# Half a grade beside "no" and "yes".
PARTLY = _words("s, some, somewhat, partly, partial, maybe, possible, suspected, borderline, trace, ±, +/-, +-, 可疑")
_MILD = _words(
    "mild, slight, minimal, light, a little, a little bit, rarely, seldom, occasionally, +, 1+, 轻, 轻度, 轻微, 輕, "
    "low, 輕度, 軽度, 少量, 很少, 偶尔, leicht, gering, selten, léger, légère, leve, lieve, licht, легкая"
)
_MODERATE = _words(
    "moderate, mod, medium, quite a bit, sometimes, ++, 2+, 中, 中度, 中等, 中等度, 中量, 有时, mittel, mäßig, mässig, "
    "manchmal, modéré, modérée, moderado, moderada, moderato, moderata, matig, умеренная"
)
_SEVERE = _words(
    "severe, sev, marked, heavy, very much, often, frequently, +++, 3+, 重, 重度, 严重, 嚴重, 大量, 经常, schwer, "
    "stark, oft, high, sévère, grave, severo, severa, ernstig, тяжелая"
)
_EXTREME = _words(
    "very severe, extreme, always, ++++, 4+, 极重, 极重度, 总是, sehr schwer, immer, très sévère, muy grave"
)
GRADES = {
    word.casefold(): float(grade)
    for grade, words in [(0, NO), (0.5, PARTLY), (1, YES | _MILD), (2, _MODERATE), (3, _SEVERE), (4, _EXTREME)]
    for word in words
}
ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
SEXES = dict.fromkeys(_words("m, male, man, 男, 男性, männlich, homme, masculino, hombre, м"), "male") | dict.fromkeys(
    _words("f, w, female, woman, 女, 女性, weiblich, femme, femenino, feminino, mujer, ж"), "female"
)
TOTALS = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|median|sd|count|summe|gesamt|mittelwert|totale|somme|moyenne|suma|"
    r"итого|合计|合計|总计|總計|小计|总和|总数|平均|平均值|均值)\s*(\(.*\))?\s*:?"
)

# Headers are matched whole, with notes in brackets removed and with spaces between their words.
SEX_HEADER = re.compile(
    r"(patient |biological )?(sex|gender)( .*\d.*| m f)?|(fe)?male|(患者)?性[别別]|geschlecht|sex[eo]|пол"
)
# From the surest sign of a patient to the weakest: a serial number counts rows, and names are shared.
ID_HEADERS = (
    re.compile(
        r"(patient|patienten|paciente|pat|pt|subject|participant|hospital) ?(id|no|nr|number|code)|patient|paciente|"
        r"subject|participant|mrn|pid|(患者|病人|受试者)(编号|号| ?id)|(住院|病案|病历|门诊|登记)号"
    ),
    re.compile(r"(.* )?id|id .*|(case|record|study|sample) ?(id|no|nr|number|code)|case|identifier|.*[编編][号號]"),
    re.compile(r"(patient |full )?name|nom|nombre|nome|(患者)?姓名"),
    re.compile(r"no|nr|number|index|row|serial( no| number)?|s n|unnamed \d+|序[号號]"),
)
LABEL_HEADERS = (
    re.compile(r"label|class|classification|target|标签|类别|分类"),
    re.compile(r"(.* )?(stage|staging|stadium|stade|estadio)|.*分期"),
    re.compile(r"diagnosis|diagnose|diagnóstico|outcome|group|gruppe|grupo|.*诊断|分组|组别|证型|结局"),
)
NOT_SYMPTOM_HEADERS = {
    "an age": re.compile(
        r"(.* )?age( (at|in|of|group|band|years?|over|under|\d+)\b.*)?|alter|[âa]ge|edad|idade|.*年[龄齡].*"
    ),
    "a date or a duration": re.compile(
        # "Cough in the last 7 days" is a symptom.
        r"(.* )?(date|duration)|(?!.*\b(last|past|per|\d+)\b)(.* )?(years?|months?|weeks|days)|"
        r"(date|duration|years|months|days) .*|time|visit( no| number)?|datum|fecha|.*(日期|时间|病程|天数)"
    ),
    "an outcome or a class": re.compile(
        r"(vital |survival )?status|tnm|bclc|ajcc|figo|"
        r"(?!.*(thought|fear|feel|wish))(.* )?(death|dead|died|dies|deceased|alive|surviv\w+|mortality|outcome)( .*)?|"
        r"event|censored|relapse|recurrence|response|.*(死亡|生存|存活|转归|预后|疗效).*|复发|"
        + "|".join(pattern.pattern for pattern in LABEL_HEADERS)
    ),
    "a treatment": re.compile(
        r"(?!.* (after|during|since|despite) )(.* )?(treatment|\w*therapy)( group| arm)?|"
        r"drug|arm|dose|surgery|.*(治疗|方案)|手术|化疗|放疗"
    ),
    "a remark": re.compile(r"remarks?|notes?|comments?|consent|verified|complete|bemerkung(en)?|备注|说明"),
    "a total of other columns": re.compile(
        r"(total|sum)( symptoms?)?( score)?|.* (total|sum)( score)?|.*总分|合计|总计"
    ),
    "a detail of the patient or the study": re.compile(
        r"race|ethnicity|education( level)?|marital( status)?|married|occupation|income|site|cent(er|re)|hospital|ward|"
        r"region|batch|fold|rater|民族|婚姻(状况)?|职业|学历|文化程度|科室|床号"
    ),
}
MEASURED_HEADER = re.compile(
    r"\b(bmi|hb|hgb|wbc|rbc|plt|alt|ast|afp|crp|esr|inr|ha?emoglobin|bilirubin|albumin|creatinine|glucose|potassium|"
    r"cholesterol|[mμunp]?(g|mol|iu|u) ?/ ?[mdμu]?l|mmhg|kg|cm|mm)\b|%|"
    r"白细胞|红细胞|血红蛋白|血小板|胆红素|白蛋白|肌酐|血糖"
)
