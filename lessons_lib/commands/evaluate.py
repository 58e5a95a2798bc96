"""`lessons evaluate`."""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from lessons_lib.commands.data import add_data_options, test_set_from
from lessons_lib.commands.options import Commands, add_device, add_model, model_from
from lessons_lib.errors import InputError
from lessons_lib.language import say
from lessons_lib.paths import SHIPPED_MODEL

if TYPE_CHECKING:
    from lessons_lib.data import Example

logger = logging.getLogger(__name__)


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("evaluate", help="score a model beside the lead baseline")
    add_model(parser)
    add_data_options(parser, required=True)
    parser.add_argument(
        "--predictions",
        type=Path,
        metavar="FILE",
        help="score these headlines, one a line, in place of the model's",
    )
    parser.add_argument(
        "--save", type=Path, metavar="FILE.xlsx", help="write each headline beside its article"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file of --save")
    parser.add_argument(
        "--all-rows", action="store_true", help="also score rows that the model was trained on"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_device(parser)
    parser.set_defaults(run=_evaluate)


def _evaluate(args: argparse.Namespace) -> None:
    from lessons_lib.evaluation import best_lead_length, compare, lead_curve, score_table
    from lessons_lib.evaluation.scores import beside_lead
    from lessons_lib.runs.folder import write_files
    from lessons_lib.runs.headlines import one_for_each, read_headlines
    from lessons_lib.runs.predictions import predictions_workbook

    if args.save:
        _check_target(args)
    saved = model_from(args)
    examples, validation = test_set_from(args)
    length = best_lead_length(validation) if validation else saved.lead_length
    lines = None
    if args.predictions:
        lines = one_for_each(examples, read_headlines(args.predictions), name=args.predictions)
    rows = _rows_to_score(args, examples)
    examples = [examples[row] for row in rows]
    if lines is not None:
        result = beside_lead(examples, [lines[row] for row in rows], length)
    else:
        result = compare(saved.summarizer, examples, length)
    if args.save:
        write_files(args.save.parent, {args.save.name: predictions_workbook({"test": result})})
    # On another kind of text, the model's own lead length could make the baseline a weak rival.
    curve = lead_curve(examples)
    if args.json:
        hindsight = {"length": int(curve.argmax()), "rouge-l": float(curve.max())}
        scores = result.to_json() | {"best lead in hindsight": hindsight}
        print(json.dumps(scores, ensure_ascii=False, indent=2))
        return
    print(score_table({"test": result}))
    whose = "the shipped model's" if args.model == SHIPPED_MODEL else "the model's own"
    whose = "this corpus's" if validation else whose
    say(f"\nThe lead's length was chosen on {whose} validation data.")
    say(
        f"In hindsight, the best lead for these examples is {curve.argmax()} characters, "
        f"with a ROUGE-L of {curve.max():.1f} by character."
    )


def _rows_to_score(args: argparse.Namespace, examples: "list[Example]") -> list[int]:
    from lessons_lib.runs.seen import load_seen

    # What the shipped model has seen is nothing to another system's headlines.
    if args.all_rows or (args.predictions and args.model == SHIPPED_MODEL):
        return list(range(len(examples)))
    seen = load_seen(args.model)
    if not seen.complete:
        cause = (
            f"The model in {args.model} started from one that kept no record of its training rows."
            if len(seen.keys)
            else f"The model in {args.model} keeps no record of its training rows."
        )
        logger.warning(
            f"{cause} If any of them are in this data, they are scored too, and the scores are "
            "too high."
        )
    rows = seen.new_rows(examples)
    if not rows:
        raise InputError(
            "The model was trained or validated on every row of this data, or on a repost of it, "
            "so nothing is left to score. Give articles that it has not seen, or pass --all-rows."
        )
    if left_out := len(examples) - len(rows):
        known = int(seen.holds(examples).sum())
        logger.warning(
            f"Left out {left_out:,} of {len(examples):,} rows: {known:,} that the model was "
            f"trained or validated on, and {left_out - known:,} reposts. {len(rows):,} are scored."
        )
    return rows


def _check_target(args: argparse.Namespace) -> None:
    from lessons_lib.runs.folder import refuse_to_replace

    if args.save.suffix.lower() != ".xlsx":
        raise InputError(
            f"--save writes a workbook, in which text stays text. End {args.save} in .xlsx."
        )
    if args.save.exists() and any(path.exists() and args.save.samefile(path) for path in args.data):
        raise InputError(f"{args.save} is the data to be scored. Give --save another name.")
    refuse_to_replace([args.save], overwrite=args.overwrite)
