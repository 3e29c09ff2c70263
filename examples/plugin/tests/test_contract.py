from stream_nb.testing import check_plugin


def test_contract():
    check_plugin("nearest_centroid", {"temperature": 0.1})
