"""The command line on files that need more than their pixels to be measured rightly."""

import numpy as np
import pandas as pd
import pytest
import scanners
from textures import texture
from typer.testing import CliRunner

from napari_histolex.cli import app
from napari_histolex.study import read_regions


def test_a_folder_of_awkward_files(model, tmp_path):
    (folder := tmp_path / "slides").mkdir()
    pixels = texture("nuclei")
    scanners.ome(folder / "oblong.ome.tif", ("a", pixels[::2], 0.5, 1))
    scanners.ome(folder / "two.ome.tif", ("label", pixels), ("a", pixels, 0.5), ("b", pixels[:64], 0.5))
    scanners.ome_zarr(folder / "aux.1.zarr", pixels)
    scanners.damage_tile(scanners.aperio(folder / "damaged.svs", pixels), 5)
    scanners.aperio(folder / "filled.svs", np.pad(pixels, ((0, 896), (896, 0), (0, 0))))
    (folder / "zeiss.czi").write_bytes(b"pixels")
    model.save(tmp_path / "m.histolex")
    result = CliRunner().invoke(app, ["predict", str(tmp_path / "m.histolex"), str(folder), "-o", str(tmp_path / "o")])
    assert "Zeiss CZI" in result.stderr
    assert "Damaged tiles" in result.output
    summary = pd.read_csv(tmp_path / "o" / "summary.csv")
    summary.index = [name.removeprefix(str(folder))[1:] for name in summary["image"]]
    squares = (summary["nuclei mm2"] + summary["fibres mm2"]).dropna() / 0.016**2  # of 32 pixels
    expected = {"aux.1.zarr": 16, "damaged.svs": 15, "filled.svs": 16, "oblong.ome.tif": 16}
    assert squares.to_dict() == pytest.approx(expected | {"two.ome.tif#1": 16, "two.ome.tif#2": 8})
    assert summary["unread mm2"][summary["unread mm2"] > 0].to_dict() == {"damaged.svs": 0.016**2}
    assert summary.loc["aux.1.zarr", "overlay"].startswith("overlays/_aux.1-")
    outlines = read_regions(tmp_path / "o" / summary.loc["oblong.ome.tif", "geojson"])
    assert sum(each.geometry.area for each in outlines) == 64 * 128
    assert model.predict(folder / "oblong.ome.tif").to_mask().shape == (64, 128)
    assert "0.000256 mm² could not be read" in model.predict(folder / "damaged.svs").damage
