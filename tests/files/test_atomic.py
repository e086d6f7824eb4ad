import os
from pathlib import Path

import pytest

from kdenoise.files.atomic import replacing


@pytest.mark.parametrize("make", [Path.touch, Path.mkdir])
def test_what_appears_meanwhile_is_not_replaced(make):
    with pytest.raises(FileExistsError, match="--overwrite"), replacing(Path("a"), False) as draft:
        make(draft)
        Path("a").write_text("theirs")
    assert [path.read_text() for path in Path().iterdir()] == ["theirs"]


def test_a_free_name_takes_a_file_or_a_folder():
    with replacing(Path("a"), overwrite=False) as draft:
        draft.write_text("file")
    with replacing(Path("b"), overwrite=False) as draft:
        draft.mkdir()
        (draft / "c").write_text("inside")
    assert (Path("a").read_text(), Path("b/c").read_text()) == ("file", "inside")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("private", ["source", "target"])
def test_a_private_file_stays_private(private):
    Path("source").touch()
    Path("target").touch()
    Path(private).chmod(0o600)
    with replacing(Path("target"), source=Path("source")) as draft:
        draft.touch()
    assert Path("target").stat().st_mode & 0o777 == 0o600
