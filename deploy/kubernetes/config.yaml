name: shop
kafka:
  bootstrap.servers: ${KAFKA:-kafka:9092}
input: {topic: orders, id: order_id}
http:
  host: 0.0.0.0
  port: 8000
  token: ${STREAM_NB_TOKEN:-}
learners:
  risk: {type: boosted_bayes, label: fraud}
  baskets: {type: apriori, items: items}
