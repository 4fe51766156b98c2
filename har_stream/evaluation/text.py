"""An evaluation as lines for a terminal."""

from har_stream.evaluation.scores import Evaluation


def evaluation_lines(evaluation: Evaluation) -> list[str]:
    figures = [
        ("Accuracy", evaluation.accuracy, "{:.2%}"),
        ("Six basic activities", evaluation.basic_accuracy, "{:.2%}"),
        ("Macro-F1", evaluation.macro_f1, "{:.2%}"),
        ("Answered still", evaluation.still_share, "{:.2%}"),
        ("Answered unknown", evaluation.unknown_share, "{:.2%}"),
        ("Calibration error", evaluation.calibration_error, "{:.3f}"),
        ("Median delay", evaluation.median_delay_s, "{:.2f} s"),
        ("False changes", evaluation.false_changes_per_minute, "{:.2f} a minute"),
        ("Windows", evaluation.windows, "{}"),
    ]
    width = max(20, *map(len, evaluation.answers)) + 4
    cell = len(str(max(map(max, evaluation.confusion)))) + 2
    numbered = [f"{number:2} {answer}" for number, answer in enumerate(evaluation.answers, 1)]
    rows = [*evaluation.confusion, *[[]] * (len(numbered) - len(evaluation.confusion))]
    return [
        f"Protocol: {evaluation.protocol}",
        "",
        *(f"{name:{width}}{form.format(value)}" for name, value, form in figures if value is not None),
        "",
        f"{'Activity':{width}}Precision  Recall      F1  Windows",
        *(
            f"{each.activity:{width}}{each.precision:9.1%}{each.recall:8.1%}{each.f1:8.1%}{each.windows:9}"
            for each in evaluation.per_class
        ),
        "",
        f"{'Label, then answer':{width}}"
        + "".join(f"{number:{cell}}" for number in range(1, len(numbered) + 1)),
        *(
            f"{name:{width}}" + "".join(f"{count:{cell}}" for count in row)
            for name, row in zip(numbered, rows, strict=True)
        ),
        "",
        f"{'Person':{width}} Accuracy  Windows",
        *(f"{each.person:{width}}{each.accuracy:9.1%}{each.windows:9}" for each in evaluation.per_person),
        "",
    ]
