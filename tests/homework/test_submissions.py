import io
import json
import zipfile

import pytest

from lessons_lib.errors import InputError
from lessons_lib.homework import files
from lessons_lib.homework.roster import Student
from lessons_lib.homework.submissions import collect

ROSTER = [
    Student("4", "张三"),
    Student("042", "李四"),
    Student("43", "王五"),
    Student("44", "王五"),
]
LESSON = json.dumps(
    {"cells": [{"id": "exercise-4-1-code", "cell_type": "code", "metadata": {}, "source": ""}]}
)


def paper(student, name="week"):
    owner = {"student": student, "name": name, "lesson": "04"}
    return json.dumps({"cells": [], "metadata": {"homework": owner}})


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for second, (name, content) in enumerate(members.items()):
            archive.writestr(zipfile.ZipInfo(name, (2026, 1, 1, 0, 0, 2 * second)), content)
    return buffer.getvalue()


def sort(tmp_path, members, roster=ROSTER, sheets=("H04",)):
    (path := tmp_path / "all.zip").write_bytes(
        members if isinstance(members, bytes) else zipped(members)
    )
    found = collect(path, roster, sheets, ["04_masks"], "week")
    assert list(tmp_path.iterdir()) == [path]
    return {student: str(one.file.path) for (student, _), one in found.notebooks.items()}, dict(
        found.unused
    )


@pytest.mark.parametrize(
    "name",
    [
        "homework-04-042.ipynb",
        "042/homework-04-43.ipynb",  # a classmate's file
        "李四_77123_assignsubmission_file/homework-04-43.ipynb",
        "042李四homework-04-43.ipynb",
        "李四.ipynb.json",
        "王五/final.ipynb",  # two have that name, so the paper itself decides
    ],
)
def test_a_file_goes_to_whoever_handed_it_in(tmp_path, name):
    paths = {"042": f"week 4/{name}", "44": "week 4/44.ipynb", "4": "week 4/张三.ipynb"}
    assert sort(tmp_path, {path: paper(owner) for owner, path in paths.items()}) == (paths, {})


def test_zips_within_a_zip_with_names_in_gbk(tmp_path):
    inner = zipped({"../../a.ipynb": paper("43"), "__MACOSX/._a.ipynb": "?"})
    content = zipped({"XXXX.zip": inner}).replace(b"XXXX", "李四".encode("gbk"))
    assert sort(tmp_path, content) == ({"042": "李四.zip/a.ipynb"}, {})


def test_every_file_that_is_not_marked_is_listed(tmp_path, monkeypatch):
    monkeypatch.setitem(files.MAX_BYTES, ".ipynb", 200)
    marked, unused = sort(
        tmp_path,
        {
            "042/first.ipynb": paper("042"),
            "042/second.ipynb": paper("042"),
            "042/.ipynb_checkpoints/second.ipynb": paper("042"),
            "042/notes.txt": "",
            "stranger/homework-04-042.ipynb": paper("042"),
            "stranger/mine.ipynb": paper("99"),
            "4/homework-04-4.ipynb": "{",
            "43/old.ipynb": paper("43", "last week"),
            "43/homework.pdf": "",
            "44/big.ipynb": " " * 201,
            "44/broken.zip": "PK",
        },
    )
    assert marked == {"042": "042/second.ipynb", "4": "4/homework-04-4.ipynb"}
    causes = {
        "042/first.ipynb": "in its place",
        "stranger/homework-04-042.ipynb": "in its place",
        "stranger/mine.ipynb": "no student",
        "4/homework-04-4.ipynb": "cannot be read",
        "43/old.ipynb": "last week",
        "43/homework.pdf": "not a notebook",
        "44/big.ipynb": "larger",
        "44/broken.zip": "cannot be read",
    }
    assert unused.keys() == causes.keys()
    assert all(cause in unused[path] for path, cause in causes.items())


@pytest.mark.parametrize(
    "form",
    ["submitted/{}/04_masks/04_masks.ipynb", "{}/my-course/04_masks.ipynb", "{}_04_masks.ipynb"],
)
@pytest.mark.parametrize("students", [["ann", "bo"], ["ann"]])
def test_without_a_roster_each_folder_is_a_student(tmp_path, form, students):
    members = {form.format(student): LESSON for student in students}
    marked, _ = sort(tmp_path, members, roster=[], sheets=["04"])
    assert marked == dict(zip(students, members, strict=True))


def test_another_kind_of_archive_is_refused(tmp_path):
    with pytest.raises(InputError, match="Unpack"):
        sort(tmp_path, b"Rar!")
