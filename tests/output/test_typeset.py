import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

from autoimb.output.typeset import PaperTable, as_latex, as_markdown

AWKWARD = "[a]_b_ | 5% <b>&amp; *x* \\input{y}\n#1"
MEANS = pd.DataFrame({"my_smote": [0.8, 0.5], "none": [0.7, np.nan]}, index=["wine.csv", AWKWARD])
TABLE = PaperTable(
    caption="G-mean with extra_trees",
    means=MEANS,
    spreads=MEANS / 100,
    ranks=pd.Series({"none": 2.0, "my_smote": 1.0}),
)


def test_a_markdown_reader_sees_the_names_as_text_and_the_best_in_bold():
    tokens = MarkdownIt().enable("table").parse(as_markdown(TABLE))
    cells = [token.children for token in tokens if token.type == "inline"][1:]
    texts = ["".join(piece.content for piece in cell) for cell in cells]
    assert np.reshape(texts, (-1, 3)).tolist() == [
        ["Table", "my_smote", "none"],
        ["wine.csv", "0.800 ± 0.008", "0.700 ± 0.007"],
        [AWKWARD.replace("\n", " "), "0.500 ± 0.005", "failed"],
        ["Mean", "0.650", "failed"],
        ["Mean rank", "1.00", "2.00"],
    ]
    marked = [i for i, cell in enumerate(cells) if {piece.type for piece in cell} != {"text"}]
    assert marked == [4, 7, 10, 13]


def test_latex_escapes_what_would_be_a_command():
    lines = as_latex(TABLE).splitlines()
    assert r"\caption{G-mean with extra\_trees}" in lines
    assert r"wine.csv & \textbf{0.800} $\pm$ 0.008 & 0.700 $\pm$ 0.007 \\" in lines
    [name] = [line.partition(" & ")[0] for line in lines if "0.500" in line]
    assert name == (
        r"{[}a]\_b\_ \textbar{} 5\% \textless{}b\textgreater{}\&amp; {*}x{*} \textbackslash{}input\{y\} \#1"
    )
