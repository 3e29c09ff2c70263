# Set the image and edit config.yaml, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  - {name: stream-nb, newName: stream-nb, newTag: local}
configMapGenerator:
  # The name gets a hash of the contents, so a change restarts the workers.
  - {name: stream-nb, files: [config.yaml]}
