"""Cells from other tools, in the files that those write."""

import json

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
from maps import mapped

from napari_histolex.base.errors import HistolexError
from napari_histolex.study import Image, Region, read_image
from napari_histolex.tissue import Cells, MeasureSettings, measure_image, read_cells

IMAGE = Image([np.zeros((200, 300, 3), np.uint8)], microns_per_pixel=0.5, name="slides/a.svs")
PLACES = [[10.5, 150.5], [20.5, 30.5]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="cells.csv", encoding="utf-8", image=IMAGE, **settings):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_cells(tmp_path / name, image, MeasureSettings(**settings))

    return read


def test_cells_are_counted_by_class_and_region():
    prediction = mapped(np.repeat([[1, 2, 0]], 50, axis=1).repeat(100, axis=0))
    x, scores = [10, 20, 30, 40, 45, 150, 250], ["Negative", "1+", "Tumor: 2+", "3+", "Other", "3+", "3+"]
    found = measure_image(
        prediction, [Region(shapely.box(25, 0, 200, 200), "right")], cells=Cells.at(x, [9] * 7, scores)
    )
    names = ["cell count", "cells per mm2", "scored cells", "positive cell share", "H-score"]
    assert [found.summary[f"Tumour {name}"] for name in names] == pytest.approx([5, 1000, 4, 0.75, 150])
    assert [found.summary[name] for name in [*names, "cells left out"]] == pytest.approx([6, 600, 5, 0.8, 180, 1])
    assert found.regions.loc[0, ["Tumour cell count", "Tumour H-score"]].tolist() == [3, 250]
    ungraded = measure_image(prediction, cells=Cells.at([10, 150], [9, 9], [False, True])).summary
    assert (ungraded["positive cell share"], np.isnan(ungraded["Tumour H-score"])) == (0.5, True)
    with pytest.raises(HistolexError, match="outside the image"):
        measure_image(prediction, cells=Cells.at([10, 900], [9, 9]))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("x,y,class\n10.5,20.5,negative\n150.5,30.5,positive\n", "utf-8-sig"),
        ("Cells\r\n\r\nY ; X ;Positive\r\n20,5;10,5;0\r\n30,5;150,5;1\r\n;;\r\n", "utf-16"),
        ("index,axis-0,axis-1,status\n0,20,10,False\n1,30,150,True", "ascii"),
        ("x,y,class,score,phenotype\n10.5,20.5,1,0.9,CD8-\n150.5,30.5,2,0.7,CD8+", "ascii"),
        *(
            (
                "Image\tClassification\tCentroid X µm\tCentroid Y µm\na.svs\tTumor: Negative\t5.25\t10.25\n"
                "b.svs\tTumor: Positive\t1\t1\na.svs\tTumor: Positive\t75.25\t15.25\n",
                encoding,
            )
            for encoding in ("utf-8", "cp1252")
        ),
    ],
)
def test_tables_of_each_tool_give_the_same_cells(read, text, encoding):
    cells = read(text, encoding=encoding)
    assert [cells.x.tolist(), cells.y.tolist(), cells.grades.tolist()] == [*PLACES, [0, 4]]


def test_qupaths_detections_are_read_without_its_annotations(read):
    def feature(x, y, kind, names, density):
        properties = {"objectType": kind, "classification": {"names": names}, "measurements": {"DAB OD": density}}
        outline, nucleus = (shapely.box(x - 2, y - 2, x + r, y + r).__geo_interface__ for r in (9, 2))
        return {"type": "Feature", "geometry": outline, "nucleusGeometry": nucleus, "properties": properties}

    features = [feature(10.5, 20.5, "cell", ["Tumor", "1+"], 0.1), feature(150.5, 30.5, "cell", ["3+"], 0.4)]
    text = json.dumps({"features": [*features, frame := feature(9, 9, "annotation", ["Tumor"], 1)]})
    cells = read(text, "cells.geojson")
    assert [cells.x.tolist(), cells.y.tolist(), cells.grades.tolist()] == [*PLACES, [1, 3]]
    regraded = read(text, "cells.geojson", cell_measurement="DAB OD", cell_thresholds=[0.2, 0.4, 0.6])
    assert regraded.grades.tolist() == [0, 2]
    assert len(read("[]", "cells.geojson")) == len(read("x,y\n")) == 0
    with pytest.raises(HistolexError, match="no detections"):
        read(json.dumps([frame]), "cells.geojson")


def test_a_label_image_gives_each_numbers_centre(tmp_path):
    labels = np.zeros((200, 300), np.uint16)
    labels[19:22, 9:12], labels[30, 150] = 300, 40_000
    for name in ("cells.png", "cells.tif"):
        PIL.Image.fromarray(labels).save(tmp_path / name)
        cells = read_cells(tmp_path / name, IMAGE)
        assert [cells.x.tolist(), cells.y.tolist()] == PLACES


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n1,2", {}, "no columns x and y"),
        ("x,y\n1,2\nmean,2", {}, "Row 3 has no number"),
        ("x,y,class\n1,2,Positive\n1,2,", {}, "none is called negative"),
        ("x,y,grade\n1,2,7", {}, "other than 0 to 3"),
        ("x um,y um\n1,2", {"image": Image([np.zeros((9, 9))])}, "no pixel size"),
        ("x,y\n1,2", {"cell_measurement": "DAB", "cell_thresholds": [1]}, "no measurement 'DAB'"),
        ("image,x,y\nb.svs,1,2\nc.svs,1,2", {}, "several images"),
        ('{"features": [', {"name": "cells.json"}, "cannot be read"),
    ],
)
def test_what_is_ambiguous_gets_its_cause(read, text, options, cause):
    with pytest.raises(HistolexError, match=cause):
        read(text, **options)


def test_real_nuclei_lie_where_their_label_image_has_them(data):
    folder = data / "cells" / "deepliif"
    image, table = read_image(folder / "images" / "test_0000.jpg"), pd.read_csv(folder / "cells" / "test_0000.csv")
    cells, outlined = (read_cells(folder / name, image) for name in ("cells/test_0000.csv", "masks/test_0000.png"))
    row = measure_image(mapped(np.ones(image.shape[:2]), 1), cells=cells).summary
    assert (row["cell count"], row["positive cell share"]) == (len(table), table["class"].eq("positive").mean())
    assert len(outlined) == len(cells)
