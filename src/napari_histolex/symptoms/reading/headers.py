"""What a header says that values cannot: a column of 0 and 1 looks the same for a cough and for an antibiotic.

Headers are matched whole, with notes in brackets removed and with spaces between their words.
"""

import re

from ...base.names import name_key
from ..data import N_FOLDS
from .cells import Cells

SEX = re.compile(
    r"(patient |biological )?(sex|gender)( .*\d.*| m f| m| f| (fe)?male| at birth)?|(is )?(fe)?male|(患者)?性[别別]|"
    r"geschlecht|sex[eo]|пол"
)
AGE = re.compile(
    r"(.* )?age( (at|in|of|group|band|years?|over|under|\d+)\b.*)?|alter|[âa]ge|edad|idade|.*年[龄齡].*|возраст"
)
# From the surest sign of the label to the weakest.
LABELS = (
    re.compile(r"label|class|classification|target|标签|类别|分类"),
    re.compile(r"(.* )?(stage|staging|stadium|stade|estadio)|.*分期"),
    re.compile(r"diagnosis|dx|diagnose|diagnóstico|outcome|group|gruppe|grupo|.*诊断|分组|组别|证型|结局"),
)
TIME = re.compile(
    # "Cough in the last 7 days" is a symptom.
    r"(.* )?(date|duration)|(?!.*\b(last|past|per|\d+)\b)(.* )?(years?|months?|weeks|days)|"
    r"(date|duration|years|months|days) .*|time( ?(point|stamp))?|day|week|wave|dob|"
    r"(visit|encounter|event)( no| number| id| name)?|datum|fecha|.*(日期|时间|病程|天数)"
)
# Each with the share of the rows that must differ: a patient may have many visits, but a site is no patient.
PATIENT, RECORD, PERSON, ROW = range(4)
_IDS = {
    PATIENT: (
        r"(patient|patienten|paciente|pat|pt|subject|subj|usubj|participant|person) ?(id|no|nr|number|code)|patient|"
        r"hospital (no|number)|paciente|subject|participant|mrn|pid|(患者|病人|受试者)(编号|号| ?id)|"
        r"(住院|病案|病历|门诊|登记)号|record id",
        0.02,
    ),
    RECORD: (r"(.* )?id|id .*|(case|record|study|sample) ?(id|no|nr|number|code)|case|identifier|.*[编編][号號]", 0.2),
    PERSON: (r"(patient |full )?name|nom|nombre|nome|(患者)?姓名", 0.2),
    ROW: (r"no|nr|number|index|row|serial( no| number)?|s n|unnamed \d+|序[号號]", 0.9),
}
_SERIAL = re.compile(r"[^\W\d]{1,8}[-_ ]?\d+")
_UNLESS_A_CAUSE = r"(?!.*\b(after|during|since|despite|at|on|from|with|to) )"
_OTHERS = {
    "the sex": SEX.pattern,
    "an age": AGE.pattern,
    "a date or a duration": TIME.pattern,
    "an outcome or a class": (
        r"(vital |survival )?status|tnm|bclc|ajcc|figo|censored|relapse|recurrence|response|复发|"
        r"(?!.*(thought|fear|feel|wish|better off))(.* )?(death|dead|died|dies|deceased|alive|surviv\w+|mortality|"
        rf"outcome)( .*)?|{_UNLESS_A_CAUSE}(.* )?(icu|(re)?admi(ssion|tted)|hospitali[sz]\w+|discharged|pcr|result)"
        r"( .*)?|.*(死亡|生存|存活|转归|预后|疗效).*|" + "|".join(pattern.pattern for pattern in LABELS)
    ),
    "a treatment": (
        rf"{_UNLESS_A_CAUSE}(on )?(.* )?(treat(ed|ments?)|\w*therapy|medic(ation|ine)s?|antibiotics?|\w*steroids?|"
        r"intubat\w+|ventilat\w+|dialysis|transfus\w+|vaccin\w+)( group| arm| use| given| received| do you .*)?|"
        r"drugs?|arm|dose|surgery|.*(治疗|方案)|手术|化疗|放疗"
    ),
    "a remark": r"(.* )?(remarks?|notes?|comments?)|bemerkung(en)?|备注|说明",
    "a total of other columns": r"(total|sum)( symptoms?)?( score)?|.* (total|sum)( score)?|.*总分|合计|总计",
    "categories with no order": (
        r"(.* )?(type|group|category|location|race|ethnicity)|type of .*|(race|ethnicity) .*|education( level)?|"
        r"marital( status)?|married|occupation|income|民族|婚姻(状况)?|职业|学历|文化程度|血型"
    ),
    "a detail of the study": (
        r"(study )?(site|cent(er|re))|hospital|ward|region|batch|fold|rater|consent|verified|(.* )?complete|progress|"
        r"finished|redcap .*|科室|床号"
    ),
}
_OTHER_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _OTHERS.items()}
_MEASURED = re.compile(
    r"\b(bmi|hb|hgb|wbc|rbc|plt|alt|ast|afp|crp|esr|inr|ha?emoglobin|bilirubin|albumin|creatinine|glucose|potassium|"
    r"cholesterol|[mμunp]?(g|mol|iu|u) ?/ ?[mdμu]?l|mmhg|kg|cm|mm)\b|%|"
    r"白细胞|红细胞|血红蛋白|血小板|胆红素|白蛋白|肌酐|血糖"
)


def varied(cells: Cells, share: float) -> bool:
    return len(cells.written) >= max(min(N_FOLDS, len(cells.codes)), share * len(cells.codes))


def id_kind(cells: Cells, *, any_values: bool = False) -> int | None:
    """What the column numbers or names, from the surest sign of a patient to the weakest."""
    for kind, (pattern, share) in _IDS.items():
        if cells.is_named(re.compile(pattern)) and (any_values or varied(cells, share)):
            return kind
    if len(cells.written) > 10 and varied(cells, 0.2) and all(map(_SERIAL.fullmatch, cells.written)):
        return RECORD
    unique = len(cells.counts) == len(cells.codes) > 10
    return ROW if unique and list(cells.counts) == [str(row + 1) for row in range(len(cells.counts))] else None


def named_otherwise(cells: Cells) -> str:
    """What the header says that the column is, if not a symptom."""
    if id_kind(cells) is not None:
        return "an id"
    kind = next((kind for kind, pattern in _OTHER_PATTERNS.items() if cells.is_named(pattern)), "")
    measured = len(cells.written) > 3 and _MEASURED.search(name_key(cells.name).replace("_", " "))
    return kind or ("a measurement" if measured else "")
