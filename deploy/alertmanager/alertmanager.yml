# Put your own receivers in place of these webhooks.
receivers:
  - name: pager
    webhook_configs: [{url: "http://127.0.0.1:9095/pager"}]
  - name: team
    webhook_configs: [{url: "http://127.0.0.1:9095/team"}]
  # That a rule changed is news, not a state that ends.
  - name: news
    webhook_configs: [{url: "http://127.0.0.1:9095/team", send_resolved: false}]

route:
  receiver: team
  group_by: [alertname, job]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
    - matchers: [alertname="StreamNbRuleChange"]
      receiver: news
      group_wait: 1s
      group_interval: 1m
      repeat_interval: 15m

inhibit_rules:
  # A service that is down is also behind, and short of labels.
  - source_matchers: [severity="critical"]
    target_matchers: ['alertname=~"StreamNbLagging|StreamNbNoLabels"']
    equal: [job]
