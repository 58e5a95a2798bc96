import nbformat
import pytest
import torch

from lessons_lib import checks
from lessons_lib.course import carry_over
from lessons_lib.course.editions import read_lesson, student_edition
from lessons_lib.model import causal_mask, padding_mask
from lessons_lib.paths import NOTEBOOKS
from lessons_lib.teaching.pieces import PIECES

CHECKS = {
    "MyVocabulary": checks.check_vocabulary,
    "pad_rows": checks.check_padding,
    "my_attention": checks.check_scaled_dot_product,
    "my_split": lambda split: checks.check_head_split(split, piece("my_merge")),
    "my_merge": lambda merge: checks.check_head_split(piece("my_split"), merge),
    "my_causal_mask": checks.check_causal_mask,
    "my_padding_mask": checks.check_padding_mask,
    "my_masked_softmax": checks.check_masked_softmax,
    "MyAttention": checks.check_attention,
    "my_positions": checks.check_positions,
    "MyEncoderLayer": checks.check_encoder_layer,
    "MyDecoderLayer": checks.check_decoder_layer,
    "MyTransformer": lambda build: checks.check_model(build()),
    "my_shift": checks.check_shift,
    "my_loss": checks.check_loss,
    "my_step": checks.check_training_step,
    "my_greedy": checks.check_greedy,
    "my_beam_search": checks.check_beam_search,
    "my_rouge_l": checks.check_rouge_l,
    "my_rotate": checks.check_rotate,
    "MyRMSNorm": checks.check_rms_norm,
    "MySwiGLU": checks.check_swiglu,
    "my_grouped_attention": checks.check_grouped_attention,
    "MySelfAttention": checks.check_decoder_attention,
    "MyBlock": checks.check_decoder_block,
    "MyDecoder": checks.check_decoder,
    "my_state_dict": checks.check_published_weights,
    "MyBertLayer": checks.check_bert_layer,
    "MyLoRA": checks.check_lora,
    "my_merged": checks.check_merge_lora,
}
SOURCE, TARGET = torch.tensor([[5, 6, 7, 2], [8, 2, 0, 0]]), torch.tensor([[1, 5, 2], [1, 8, 2]])


def piece(name, **own):
    return own.get(name) or PIECES[name].library(lambda other: piece(other, **own))


@pytest.mark.parametrize("name", PIECES)
def test_a_stand_in_passes_its_exercises_check(name):
    report = CHECKS[name](piece(name))
    assert report.ok, report


@pytest.mark.parametrize(
    "name", [name for name, one in PIECES.items() if "3.2" <= one.exercise < "6.4"]
)
def test_a_students_piece_runs_in_a_step_made_of_stand_ins(name):
    calls = []
    own = {name: lambda *given: calls.append(name) or piece(name)(*given)}
    model = piece("MyTransformer", **own)()
    piece("my_step", **own)(model, torch.optim.SGD(model.parameters()), SOURCE, TARGET)
    assert calls


def test_a_saved_attention_runs_in_every_place_of_the_stand_in_model(tmp_path, monkeypatch, capsys):
    worked = read_lesson(NOTEBOOKS / "04_masks.ipynb")
    answers = {cell.id: cell.source for cell in worked.cells}
    lesson = student_edition(worked)
    for cell in lesson.cells:
        if cell.id in ("exercise-4-3-code", "exercise-4-4-code"):
            cell.source = answers[cell.id]
    monkeypatch.chdir(tmp_path)
    nbformat.write(lesson, "04_masks.ipynb")

    model, ran = carry_over("MyTransformer")(), []
    for part in model.modules():
        part.register_forward_hook(lambda part, *_: ran.append(type(part).__name__))
    model(SOURCE, TARGET)
    assert ran.count("MyAttention") == 6
    rows = capsys.readouterr().out.split("`")
    assert {rows[i - 1] for i, row in enumerate(rows) if "**yours**" in row} == {
        "MyAttention",
        "my_masked_softmax",
    }


def test_the_stand_in_model_takes_other_forms_that_the_checks_accept():
    def with_weights(*sizes):
        module = piece("MyAttention")(*sizes)
        module.register_forward_hook(lambda _, __, output: (output, None))
        return module

    own = {
        "my_causal_mask": lambda length: causal_mask(length).float(),
        "my_padding_mask": lambda ids: padding_mask(ids).expand(-1, 1, ids.size(1), -1).long(),
        "my_positions": lambda *sizes: piece("my_positions")(*sizes)[:, None].double().numpy(),
        "MyAttention": with_weights,
    }
    assert all(CHECKS[name](answer).ok for name, answer in own.items())
    assert checks.check_model(piece("MyTransformer", **own)()).ok
