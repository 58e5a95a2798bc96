"""`lessons evaluate`."""

import argparse
import json

from lessons_lib.commands.data import add_data_options, test_set_from
from lessons_lib.commands.options import Commands, add_device, add_model, model_from


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("evaluate", help="score a model beside the lead baseline")
    add_model(parser)
    add_data_options(parser, required=True)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_device(parser)
    parser.set_defaults(run=_evaluate)


def _evaluate(args: argparse.Namespace) -> None:
    from lessons_lib.evaluation import best_lead_length, compare, lead_curve, score_table

    saved = model_from(args)
    examples, validation = test_set_from(args)
    length = best_lead_length(validation) if validation else saved.lead_length
    result = compare(saved.summarizer, examples, length)
    # On another kind of text, the model's own lead length could make the baseline a weak rival.
    curve = lead_curve(examples)
    if args.json:
        hindsight = {"length": int(curve.argmax()), "rouge-l": float(curve.max())}
        scores = result.to_json() | {"best lead in hindsight": hindsight}
        print(json.dumps(scores, ensure_ascii=False, indent=2))
        return
    print(score_table({"test": result}))
    whose = "this corpus's" if validation else "the model's own"
    print(f"\nThe lead's length was chosen on {whose} validation data.")
    print(
        f"In hindsight, the best lead for these examples is {curve.argmax()} characters, "
        f"with a ROUGE-L of {curve.max():.1f} by character."
    )
