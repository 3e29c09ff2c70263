from tests.plugins.plain_loops import LEARNERS, SECRET, assert_same_as_plain_loops, events


def test_river_models_equal_plain_loops_across_kill_9(topics, start_service):
    name, source, stream = topics.unique_name(), topics.create(), events(900)
    config = {"name": name, "secret": SECRET, "input": {"topic": source, "id": "id"}, "learners": LEARNERS}
    service = start_service(config)

    def predictions(count):
        return topics.read_json(f"{name}.predictions", count * len(LEARNERS), service.check_running)

    topics.produce(source, stream[:200])
    predictions(200)
    service.stop()  # leaves a snapshot, so the kill is followed by a trained pickle and a journal
    service.start()
    topics.produce(source, stream[200:500])
    predictions(500)
    topics.produce(source, stream[500:700])
    service.kill()
    topics.produce(source, stream[700:])
    service.start()
    assert_same_as_plain_loops(predictions(900), stream)
    assert SECRET not in service.log()
