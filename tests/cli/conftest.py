from tests.harness.command import stream_nb as stream_nb
