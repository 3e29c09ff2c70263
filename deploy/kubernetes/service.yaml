# Headless, so that Prometheus finds every worker by DNS, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: stream-nb
  labels: {app.kubernetes.io/name: stream-nb}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: stream-nb}
  ports:
    - {name: http, port: 8000, targetPort: http}
