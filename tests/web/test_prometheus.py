from itertools import islice

from consumers.demo.orders import orders
from consumers.demo.shop import LEARNERS
from tests.harness.prometheus import DEPLOY, promtool, scraping


def test_prometheus_scrapes_the_service_and_promtool_is_content(topics, start_service, tmp_path):
    topic = topics.create(partitions=2)
    topics.produce(topic, [*islice(orders(), 2000), b"broken"])
    config = {"name": topics.unique_name(), "input": {"topic": topic, "id": "order_id"}, "learners": LEARNERS}
    service = start_service(config)
    with scraping(service.port, tmp_path) as prometheus:
        done = "sum(stream_nb_events_total) == 2000 and sum(stream_nb_dead_letters_total) == 1"
        service.wait_for(lambda: prometheus.value(done), "a scrape of all the events")
        print(sorted({labels["__name__"] for labels, _ in prometheus.query('{job="stream-nb"}')}))
    assert promtool("check", "metrics", text=service.get("/metrics")[1]) == ""
    service.stop()


def test_the_deployed_configuration_is_valid():
    assert "SUCCESS" in promtool("check", "config", DEPLOY / "prometheus" / "prometheus.yml")
