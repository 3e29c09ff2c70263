apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-nb
  labels: {app.kubernetes.io/name: stream-nb}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: stream-nb}
