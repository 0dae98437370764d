import pytest

from npusim import golden


def test_a_later_stream_reads_an_earlier_output_from_the_output_region(
    root, command, monkeypatch, tmp_path
):
    pytest.importorskip("ai_edge_litert")
    monkeypatch.syspath_prepend(root / "conformance/golden")
    from generator.network import Network

    n = Network(1)
    first = n.conv(n.input((1, 6, 6, 5)), 8)
    middle = n.binary("ADD", n.transpose(first, (0, 2, 1, 3)), first)
    last = n.binary("SUB", first, n.transpose(middle, (0, 2, 1, 3)))
    options = ("--cop-format=COP2", "--separate-io-regions", "--ignore-ops=TRANSPOSE")
    target = golden.Target("u55-128", options=options, label="separate-io")
    golden.make_case(n.serialize([last]), tmp_path / "case", [target], seed=2)
    checked = command("check", tmp_path / "case")
    assert checked.returncode == 0, checked.stdout
