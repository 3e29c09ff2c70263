from itertools import islice

from consumers.demo.orders import orders
from tests.harness.prometheus import DEPLOY, promtool, scraping

EXPECTED = (
    'up{job="stream-nb"} == 1',
    "sum(stream_nb_lag_records) == 0",
    "stream_nb_latency_seconds_count > 0",
    'stream_nb_accuracy{learner="bayes"} > 0.9',
    'stream_nb_log_loss{learner="bayes"} > 0',
    'sum(stream_nb_class_labels_total{learner="bayes"}) == 2000',
    'count(stream_nb_member_weight{learner="boosted"}) == 10',
    'stream_nb_rules{learner="baskets"} > 0',
    "stream_nb_snapshot_bytes > 0",
    "stream_nb_snapshot_seconds > 0",
)
LEARNERS = {
    "bayes": {"type": "naive_bayes", "label": "fraud"},
    "boosted": {"type": "online_adaboost", "label": "fraud"},
    "baskets": {"type": "apriori", "items": "items", "window": 1000},
}


def test_prometheus_scrapes_the_service_and_promtool_is_content(topics, start_service, tmp_path):
    topic = topics.create(partitions=2)
    topics.produce(topic, [*islice(orders(), 2000), b"broken"])
    config = {"name": topics.unique_name(), "input": {"topic": topic, "id": "order_id"}, "learners": LEARNERS}
    service = start_service(config)
    with scraping(service.port, tmp_path) as prometheus:
        done = "sum(stream_nb_events_total) == 2000 and sum(stream_nb_dead_letters_total) == 1"
        service.wait_for(lambda: prometheus.value(done), "a scrape of all the events")
        for expression in EXPECTED:
            service.wait_for(lambda expression=expression: prometheus.query(expression), expression)
    assert promtool("check", "metrics", text=service.get("/metrics")[1]) == ""
    service.stop()


def test_the_deployed_configuration_is_valid():
    assert "SUCCESS" in promtool("check", "config", DEPLOY / "prometheus" / "prometheus.yml")
