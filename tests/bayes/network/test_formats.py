import gzip

import pytest

from stream_nb import BayesNet
from tests.bayes.network.examples import fraud_network, mixed_events, yes
from tests.bayes.network.references import NETWORKS, network_file

PLAIN = """network n { }
variable a { type discrete [ 2 ] { x, y }; }
variable b { type discrete [ 3 ] { <5, 5-12, Asy/Patch }; }
probability ( a ) { table 0.25, 0.75; }
probability ( b | a ) {
  (x) 0.1, 0.2, 0.7;
  (y) 0.5, 0.5, 0;
}
"""
OLD_STYLE = """// Names in quotes, no commas, and one table.
network "my net" { property "by; someone" ; }
variable "a" { type discrete[2] { "x" "y" }; property "position = (1, 2)" ; }
/* several
   lines */
variable "b" { property weight = None ; type discrete[3] { "<5" "5-12" "Asy/Patch" }; }
probability ( "b" "a" ) { table .1 .5 .2 .5 7e-1 0 ; } // the child varies slowest
probability ( "a" ) { table 0.25 0.75 ; }
"""


@pytest.fixture
def read(tmp_path):
    def from_text(content):
        (path := tmp_path / "n.bif").write_bytes(content if isinstance(content, bytes) else content.encode())
        return BayesNet.from_bif(path)

    return from_text


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        OLD_STYLE,
        "\ufeff" + OLD_STYLE.replace("\n", "\r\n"),
        OLD_STYLE.replace("\n", "\r"),
        PLAIN.replace("(y)", "default"),
        gzip.compress(PLAIN.encode()),
    ],
    ids=["plain", "old", "windows", "mac", "default", "gzip"],
)
def test_the_dialects_of_bif_give_one_network(read, content):
    net = read(content)
    assert net.query("a") == pytest.approx({"x": 0.25, "y": 0.75})
    assert net.query("b", {"a": "x"}) == pytest.approx({"<5": 0.1, "5-12": 0.2, "Asy/Patch": 0.7})
    assert net.query("a", {"b": "Asy/Patch"}) == {"x": 1, "y": 0}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "declares no variable"),
        ("a,b\n1,2\n", "line 1: expected `network`"),
        (PLAIN[:-4], "ends inside a block"),
        (PLAIN.replace("0.7;", "0.6;"), "line 6: a row of 'b' sums to 0.9"),
        (PLAIN.replace("0.7;", "nan;"), "line 6: .* not a probability"),
        (PLAIN.replace("0.7;", "70%;"), "line 6: a probability is not a number: '70%'"),
        (PLAIN.replace("0.25, 0.75", "0,25, 0,75"), "line 4: expected 2 probabilities"),
        (PLAIN.replace("(y)", "(z)"), "line 7: 'a' has no state 'z'"),
        (PLAIN.replace("(y)", "(x)"), "line 7: .* given twice"),
        (PLAIN.replace("(y) 0.5, 0.5, 0;", ""), r"'b' has no row for \(y\)"),
        (PLAIN.replace("b | a", "b | c"), "line 5: 'c' has not been declared"),
        (PLAIN.replace("[ 2 ]", "[ 3 ]"), "line 2: expected 3 names"),
        (PLAIN.replace("( a ) { table", "( a | b ) { default"), "cycle: . -> . -> ."),
        (PLAIN.replace("probability ( a ) { table 0.25, 0.75; }", ""), "'a' has no `probability`"),
        (PLAIN.encode("utf-16"), "save the file as UTF-8"),
        (gzip.compress(PLAIN.encode())[:-9], "ended before"),
    ],
    ids=range(16),
)
def test_a_faulty_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(ValueError, match=rf"n\.bif: .*{message}"):
        read(content)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_real_network_survives_export(read, name):
    net = BayesNet.from_bif(network_file(name))
    again = read(net.to_bif())
    assert again.edges == net.edges
    for row in net.sample(5, seed=0):
        assert again.log_probability(row) == pytest.approx(net.log_probability(row), abs=1e-9)


def test_a_learned_network_with_awkward_names_survives_export(read):
    net, odd = BayesNet(), ['say "hi"', "a, b", "// no", "x\ny", "café", "back\\", "}", "table"]
    net.learn_many({**event, "odd | name": odd[n % 8]} for n, event in enumerate(mixed_events(300)))
    again = read(net.to_bif())
    assert again.states("odd | name") == odd
    for name in net.variables:
        expected = list(net.query(name, {"b": True}).values())
        assert list(again.query(name, {"b": True}).values()) == pytest.approx(expected)


def test_dot():
    assert '  "age" -> "jewelry";\n' in fraud_network().to_dot()
    assert BayesNet(tables={'a"\\': yes(1)}).to_dot() == 'digraph network {\n  "a\\"\\\\";\n}\n'
