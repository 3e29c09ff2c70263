import random

from tests.harness.command import read_lines, write_config, write_lines
from tests.harness.pipelines import parsed, pipeline_of, record

SOURCE = {"id": "id", "time": "at"}
LEARNERS = {"risk": {"type": "naive_bayes", "label": "y", "labels": {"wait": "500s", "assume": "ok"}}}


def run(stream_nb, folder, events, labels, source=SOURCE, code=0):
    (folder / "late.csv").write_text("id,at,y\n" + "".join(f"{x['id']},{x['at']},{x['y']}\n" for x in labels))
    config = write_config(folder, {"input": source, "learners": LEARNERS})
    files = ("--input", write_lines(folder / "e.jsonl", events), "--labels", folder / "late.csv")
    return stream_nb("run", config, *files, "--output", folder / "out", code=code)


def test_a_label_file_in_any_order_interleaves_by_time(stream_nb, tmp_path):
    chance = random.Random(0)
    events = [{"id": n, "at": 1000 + n, "x": chance.random()} for n in range(12_000)]
    labels = [
        {"id": e["id"], "at": e["at"] + chance.uniform(1, 400), "y": "fraud"} for e in events if e["x"] > 0.9
    ]
    in_time = sorted(events + labels, key=lambda value: value["at"])
    events[5000]["at"] = 10**10  # must not pull the remaining labels forward
    run(stream_nb, tmp_path, events, labels)

    stream = [record(value, topic="labels" if "y" in value else "events") for value in in_time]
    expected = parsed(pipeline_of(LEARNERS, **SOURCE).process(stream).predictions)
    answers = read_lines(tmp_path / "out" / "predictions.jsonl")
    assert [a["probabilities"] for a in answers] == [a["probabilities"] for a in expected]
    assert answers[-1]["probabilities"].keys() == {"ok", "fraud"}


def test_a_bad_label_row_is_a_dead_letter_as_it_stood(stream_nb, tmp_path):
    run(stream_nb, tmp_path, [{"id": 1, "at": 1}], [{"id": 1, "at": "soon", "y": "fraud"}])
    (letter,) = read_lines(tmp_path / "out" / "dead-letters.jsonl")
    assert "the time field `at`" in letter["reason"] and "1,soon,fraud" in str(letter)


def test_labels_without_times_are_refused(stream_nb, tmp_path):
    assert "needs `input.time`" in run(stream_nb, tmp_path, [{"id": 1}], [], {"id": "id"}, code=1).err
