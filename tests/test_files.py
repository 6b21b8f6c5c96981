import os
import stat

import numpy as np
import pytest

from napari_histolex import HistolexError
from napari_histolex.base.files import atomic_write, content_digest

posix = pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions or links")


def write(path, content):
    with atomic_write(path) as file:
        file.write(content)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions_and_its_draft_never_has_others(tmp_path, mode):
    write(path := tmp_path / "a.csv", b"old")
    path.chmod(mode)
    os.utime(path, (1, 1))
    with atomic_write(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (mode, b"")
    assert path.stat().st_mtime > 1


@posix
def test_a_link_stays_a_link(tmp_path):
    write(real := tmp_path / "shared" / "a.csv", b"old")
    (link := tmp_path / "a.csv").symlink_to("shared/a.csv")
    write(link, b"new")
    assert (link.is_symlink(), real.read_bytes()) == (True, b"new")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write(path := tmp_path / "a.csv", b"old")
    with pytest.raises(HistolexError, match="disk is full"), atomic_write(path):
        raise OSError("the disk is full")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize(("size", "changed"), [(1, 1), (100, 1), (16_385, 1), (1_000_000, 1), (5_000_000, 100_000)])
def test_a_digest_notices_any_byte_of_a_small_file_and_any_fiftieth_of_a_large_one(tmp_path, size, changed):
    rng, path = np.random.default_rng(size), tmp_path / "a"
    content = rng.integers(256, size=size, dtype=np.uint8)
    content.tofile(path)
    content.tofile(tmp_path / "copy")
    digest = content_digest(tmp_path / "copy")
    assert content_digest(path) == digest
    for start in [0, size - changed, *rng.integers(size - changed + 1, size=10)]:
        other = content.copy()
        other[start : start + changed] ^= 1
        other.tofile(path)
        assert content_digest(path) != digest
