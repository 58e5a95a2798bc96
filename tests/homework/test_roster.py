import openpyxl
import pytest

from lessons_lib.errors import InputError
from lessons_lib.homework.roster import Student, read_roster

CLASS = [Student("00123", "张三"), Student("A0456", "欧阳 娜娜")]


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "名单.csv").write_bytes(text.encode(encoding))
    return read_roster(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("学号,姓名\r\n00123,张三\r\nA0456,欧阳 娜娜\r\n", "gbk"),
        ("学号,姓名\n00123,张三\n\n,\nA0456,欧阳 娜娜", "utf-8-sig"),
        ("学 号\t姓 名\n00123\t张三\nA0456\t欧阳　娜娜\n", "utf-16"),
        ("sep=;\nName;Student ID\n张三;00123\n欧阳 娜娜;A0456\n", "utf-8"),
        ("二班名单\n\nID,学号（必填）,姓名\n1,00123,张三\n2,A0456,欧阳 娜娜\n,共2人,\n", "gbk"),
        ('学号,姓名\n="00123",张三\n学号,姓名\n"\tＡ0456",欧阳 娜娜\n', "utf-8"),
        ("学号,姓名,学号,姓名\n00123,张三,A0456,欧阳 娜娜\n", "utf-8"),
        ("First name,Last name,ID number\n张三,,00123\n欧阳,娜娜,A0456\n", "utf-8"),
    ],
)
def test_a_list_as_people_save_it(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == CLASS


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["二班名单"],
        [],
        ["序号", "学号", "姓名"],
        [1, 123, "张三"],
        [2, "A0456", "欧阳 娜娜"],
    ):
        book.active.append(row)
    book.active["B4"].number_format = "00000"
    for title, student in (("三班", 202601020304.0), ("去年", 7)):
        book.create_sheet(title).append(["学号"])
        book[title].append([student])
    book["去年"].sheet_state = "hidden"
    book.save(tmp_path / "class.xlsx")
    assert read_roster(tmp_path / "class.xlsx") == [*CLASS, Student("202601020304")]
    book["三班"].append([2026010203040506070])
    book.save(tmp_path / "class.xlsx")
    with pytest.raises(InputError, match="三班 row 3: Excel has rounded"):
        read_roster(tmp_path / "class.xlsx")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("学号,姓名\na1,张三\n02,李四\nA1,王五", "A1 twice: line 2, line 4"),
        ("学号,姓名\n2.02601E+11,张三", "rounded"),
        ("学号,姓名\n../up,张三", "cannot be the id"),
        ("学号,姓名\nNUL,张三", "cannot be the id"),
        ("学号,姓名\n01,李四\n,张三", "line 3: '' cannot be the id of '张三'"),
        ("学号,姓名\n01,李四\n无,张三", "cannot be the id of '张三'"),
        ("001,张三\n002,李四", "header"),
        ("学号,姓名\n", "no students"),
        ("", "no students"),
        ("ID\n" + "\n".join(map(str, range(5001))), "more than 5000"),
    ],
    ids=range(10),
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
