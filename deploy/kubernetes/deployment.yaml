apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-nb
  labels: {app.kubernetes.io/name: stream-nb}
spec:
  # One for each shard, and a standby.
  replicas: 2
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: stream-nb}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stream-nb}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time to commit and write a snapshot.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: stream-nb}
      containers:
        - name: stream-nb
          image: stream-nb
          args: [run, /etc/stream-nb/config.yaml, --log-format, json]
          envFrom:
            # STREAM_NB_TOKEN, and whatever else config.yaml names.
            - secretRef: {name: stream-nb, optional: true}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/stream-nb, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: stream-nb}}
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
