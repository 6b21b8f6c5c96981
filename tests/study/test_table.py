import numpy as np
import PIL.Image
import pytest

from napari_histolex import HistolexError
from napari_histolex.study import Mask, read_study
from napari_histolex.study.table import StudyTable


def described(path):
    return [(item.image.name, item.labels, item.patient) for item in read_study(path).examples]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").encode(),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", " , ").encode(),
        lambda text: f"Lung study, 2026\n\n{text}\n,,\n\n".encode(),
        lambda text: f"sep=;\n{text.replace(',', ';')}".encode(),
        lambda text: text.replace("image,class,patient", "Image,CLASS,Patient_ID").encode(),
        lambda text: text.replace("patient", "PatientID").encode(),
        lambda text: text.replace("patient", "Patient No.").encode(),
        lambda text: text.replace("0.png", '"""0.PNG"""').replace("3.png,fibres", "3.png,fibres.").encode(),
        lambda text: text.replace("2.png,nuclei", ".\\2.png,Nuclei ").encode(),
    ],
)
def test_a_table_as_people_save_it(study_table, change):
    expected = described(study_table)
    study_table.write_bytes(change(study_table.read_text()))
    assert described(study_table) == expected


@pytest.mark.parametrize(
    ("name", "encoding"), [("nécrose", "cp1252"), ("肿瘤组织", "utf-8-sig"), ("Übergang", "utf-8")]
)
def test_names_survive_excels_encodings(study_table, name, encoding):
    study_table.write_bytes(study_table.read_text().replace("nuclei", name).encode(encoding))
    assert described(study_table)[0][1] == name


def test_numbers_as_names(study_table):
    study_table.write_text("image,class,patient\n0.png,1.0,007\n1.png,1,8\n2.png,1.5,8.0\n3.png,10,1.10")
    study_table.with_name("classes.csv").write_text("class\n1")
    assert [row[1:] for row in described(study_table)] == [("1", "007"), ("1", "8"), ("1.5", "8"), ("10", "1.10")]


def test_na_is_a_class_only_where_the_class_table_says_so(study_table):
    study_table.write_text("image,class\n0.png,NA\n1.png,None")
    assert [row[1] for row in described(study_table)] == [[], "None"]
    study_table.with_name("Classes.CSV").write_text("class\nNA")
    assert [row[1] for row in described(study_table)] == ["NA", "None"]


def test_a_path_is_found_however_its_case_and_accents_were_stored(study_table):
    (folder := study_table.with_name("Ne\u0301crose 图")).mkdir()
    study_table.with_name("0.png").rename(folder / "A.png")
    study_table.write_text("image,class\nnécrose 图\\a.PNG,a", "utf-8")
    assert read_study(study_table).examples[0].image.shape == (128, 128, 3)


@pytest.mark.parametrize(("row", "message"), [("1.5,a,red", "whole number"), ('1,a,"rgb(300,0,0)"', "colour")])
def test_a_faulty_class_table_says_where(study_table, row, message):
    study_table.with_name("classes.csv").write_text(f"value,class,color\n{row}")
    with pytest.raises(HistolexError, match=f"Row 2 of classes.csv: .*{message}"):
        read_study(study_table)


def test_masks_take_names_and_colours_from_the_class_table(study_table):
    PIL.Image.fromarray(np.tile(np.uint8([0, 7, 7, 200]), (128, 32))).save(study_table.with_name("mask.png"))
    study_table.write_text("image,regions\n0.png,mask.png")
    study_table.with_name("classes.csv").write_text("value,class,color\n0,none,\n200,stroma,blue\n7,tumour,#FF0000")
    study = read_study(study_table)
    assert [(item.name, item.color) for item in study.classes] == [("stroma", "#0000ff"), ("tumour", "#ff0000")]
    assert study.examples[0].labels.labels(["stroma", "tumour"])[0, :4].tolist() == [0, 2, 2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("image,class\n,\n", "lists no images"),
        ("file,class\n0.png,a", "no column named 'image'"),
        ("image,class\n0.png,a\n9.png,b", r"Row 3 .*9\.png does not exist"),
        ("image,class\n,a", "Row 2 .* has no image"),
        ("image,regions\n0.png,small.png", "is 5×4 pixels but its image 0.png is 128×128"),
        ("image,class\nC:\\study\\0.png,a", "image C:/study/0.png is a path on Windows"),
        (f"image,class\n{'a' * 300},a", "does not exist"),
        ("image,class,mpp\n0.png,a,0", "'0' is not a positive number"),
        ("image,class,mpp\n0.png,a,fine", "'fine' is not a positive number"),
    ],
)
def test_a_faulty_table_says_where(study_table, text, message):
    PIL.Image.new("L", (5, 4), 1).save(study_table.with_name("small.png"))
    study_table.write_text(text)
    with pytest.raises(HistolexError, match=message):
        read_study(study_table)


def test_mask_values_must_be_classes():
    with pytest.raises(HistolexError, match="holds 3, which no class has"):
        Mask(np.array([[1, 3]]), {1: "a"})
    with pytest.raises(HistolexError, match="whole numbers"):
        Mask(np.array([[0.5, 1]]))


def test_a_row_has_its_analysis_file_and_its_own_columns_as_text(study_table):
    study_table.write_text("id,image,Analysis,grade,grade\n007,0.png,a.geojson,1.50,NA\n1e3,1.png,,,2")
    first, second = StudyTable(study_table).rows
    assert (first.analysis, second.analysis) == (study_table.with_name("a.geojson"), None)
    assert first.others == {"id": "007", "grade": "1.50", "grade (2)": "NA"}
    assert second.others == {"id": "1e3", "grade": "", "grade (2)": "2"}
