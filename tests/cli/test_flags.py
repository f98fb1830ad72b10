import pytest

from tsum_spark.cli.config import load_options
from tsum_spark.cli.explain import ExplainArguments
from tsum_spark.cli.flags import build_parser, format_flags
from tsum_spark.cli.main import JOBS, main
from tsum_spark.options import use_command_line_syntax


@pytest.mark.parametrize("job", JOBS)
def test_help_lists_a_few_usual_flags_before_the_advanced_ones(job, capsys):
    with pytest.raises(SystemExit):
        main([job, "--help"])
    usual, advanced = capsys.readouterr().out.split("advanced options:")
    assert "\n  --out " in usual
    assert usual.count("\n  --") <= 12
    assert "\n  --encoding " in advanced


def test_the_values_of_a_config_file_can_be_repeated_as_flags():
    values = {
        "exclude": ["a", "b"],
        "hierarchies": {"ip": ["ip"], "page": ["url", "domain"]},
        "header": False,
        "block": ["ip", "app"],
        "baseline": ["x.csv", "y.csv"],
        "where": "-1 < n",
        "seed": 3,
    }
    expected = load_options(ExplainArguments, values | {"inputs": ["log"]}, None)
    with use_command_line_syntax():
        arguments = ["log", *format_flags(ExplainArguments, values)]
        flags = vars(build_parser("explain", ExplainArguments).parse_intermixed_args(arguments))
        assert load_options(ExplainArguments, flags, None).model_dump() == expected.model_dump()
